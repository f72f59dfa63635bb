import { Code, ConnectError, createClient, type Interceptor } from '@connectrpc/connect';
import { createConnectTransport } from '@connectrpc/connect-web';
import { QueryClient, queryOptions } from '@tanstack/react-query';
import { AdminService } from '../../../proto/gen/evalmesh/v1/admin_service_pb.js';
import { AuditService } from '../../../proto/gen/evalmesh/v1/audit_service_pb.js';
import { LabelService } from '../../../proto/gen/evalmesh/v1/label_service_pb.js';
import { RegistryService } from '../../../proto/gen/evalmesh/v1/registry_service_pb.js';
import { ResultService } from '../../../proto/gen/evalmesh/v1/result_service_pb.js';
import { RunService } from '../../../proto/gen/evalmesh/v1/run_service_pb.js';
import { readRun } from './report/run-data.js';
import { forgetPageKey, leaveIfKeyChanged, pageKey } from './stored-key.js';

export const LIVE_POLL_MS = 1000;
export const IDLE_POLL_MS = 5000;

const authenticate: Interceptor = (next) => async (request) => {
  if (leaveIfKeyChanged()) throw new ConnectError('this tab has been signed out', Code.Canceled);
  if (pageKey) request.header.set('authorization', `Bearer ${pageKey}`);
  try {
    return await next(request);
  } catch (error) {
    const { code, rawMessage } = ConnectError.from(error);
    if (code === Code.Unauthenticated) forgetPageKey(rawMessage);
    throw error;
  }
};

const options = { baseUrl: new URL('.', location.href).href, interceptors: [authenticate] };
const transport = createConnectTransport(options);

export const api = {
  admin: createClient(AdminService, transport),
  audit: createClient(AuditService, transport),
  labels: createClient(LabelService, transport),
  registry: createClient(RegistryService, transport),
  results: createClient(ResultService, transport),
  runs: createClient(RunService, transport),
  /** In JSON, a file would grow by a third. */
  runsWithFiles: createClient(RunService, createConnectTransport({ ...options, useBinaryFormat: true })),
};

// Nothing is asked again unless the user or a live run calls for it: a read of gold is journalled.
export const queries = new QueryClient({
  defaultOptions: {
    queries: { retry: false, refetchOnWindowFocus: false, refetchOnReconnect: false, networkMode: 'always' },
    mutations: { networkMode: 'always' },
  },
});

export const callerQuery = queryOptions({
  queryKey: ['caller'],
  queryFn: () => api.admin.whoAmI({}),
  staleTime: Infinity,
});

export const runQuery = (runId: string) =>
  queryOptions({
    queryKey: ['run', runId],
    queryFn: async () => readRun(await api.runs.getRun({ runId })),
    staleTime: ({ state }) => (state.data?.run.finishTime ? Infinity : 0),
    refetchInterval: ({ state }) => (state.data && !state.data.run.finishTime ? LIVE_POLL_MS : false),
  });

/** The contracts, verdicts and submitters of every run. */
export const facetsQuery = queryOptions({ queryKey: ['facets'], queryFn: () => api.runs.listRunFacets({}) });

/** For choosing from. An older run can be typed. */
export const recentRunsQuery = queryOptions({
  queryKey: ['recent-runs'],
  queryFn: async () => (await api.runs.listRuns({ pageSize: 500 })).runs,
});
