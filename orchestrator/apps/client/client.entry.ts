// `evalmesh/client`: the orchestrator's API, typed.

import { type Client, createClient as createServiceClient } from '@connectrpc/connect';
import { AdminService } from '../../../proto/gen/evalmesh/v1/admin_service_pb.js';
import { AuditService } from '../../../proto/gen/evalmesh/v1/audit_service_pb.js';
import { LabelService } from '../../../proto/gen/evalmesh/v1/label_service_pb.js';
import { RegistryService } from '../../../proto/gen/evalmesh/v1/registry_service_pb.js';
import { ResultService } from '../../../proto/gen/evalmesh/v1/result_service_pb.js';
import { RunService } from '../../../proto/gen/evalmesh/v1/run_service_pb.js';
import { type ClientOptions, createTransport } from './transport.js';

export type { Contract } from '../../../schemas/contract.js';
export { EvalmeshError, InputError } from '../../../schemas/errors.js';
export type { Plan } from '../../../schemas/plan.js';
export type { Report } from '../../../schemas/report.js';
export type { WrittenContract } from '../../../schemas/written-contract.js';
export { fromApiError } from './errors.js';
export { uploadFile } from './upload.js';
export type { ClientOptions };

export interface EvalmeshClient {
  runs: Client<typeof RunService>;
  results: Client<typeof ResultService>;
  labels: Client<typeof LabelService>;
  registry: Client<typeof RegistryService>;
  audit: Client<typeof AuditService>;
  admin: Client<typeof AdminService>;
}

export function createClient(options: ClientOptions): EvalmeshClient {
  const transport = createTransport(options);
  return {
    runs: createServiceClient(RunService, transport),
    results: createServiceClient(ResultService, transport),
    labels: createServiceClient(LabelService, transport),
    registry: createServiceClient(RegistryService, transport),
    audit: createServiceClient(AuditService, transport),
    admin: createServiceClient(AdminService, transport),
  };
}
