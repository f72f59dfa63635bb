import type { ConnectRouter } from '@connectrpc/connect';
import type { Orchestrator } from '../runs/orchestrator.js';
import { addAdminRoutes } from './admin-routes.js';
import { addAuditRoutes } from './audit-routes.js';
import type { FileReader } from './file-reader.js';
import { addLabelRoutes } from './label-routes.js';
import { addRegistryRoutes } from './registry-routes.js';
import { addResultRoutes, type Exporter } from './result-routes.js';
import { addRunRoutes } from './run-routes.js';

/** The whole API. A server puts it on a port, and a local command calls it in its own process. */
export function addRoutes(
  router: ConnectRouter,
  orchestrator: Orchestrator,
  exportRun: Exporter,
  readFiles: FileReader,
): void {
  addRunRoutes(router, orchestrator, readFiles);
  for (const add of [addRegistryRoutes, addLabelRoutes, addAuditRoutes, addAdminRoutes])
    add(router, orchestrator);
  addResultRoutes(router, orchestrator, exportRun);
}
