// `omk.custom-executor-exchange/v1`: one process for each attempt, in a directory that lasts for the trial.
import { readFile } from 'node:fs/promises';
import type { ExecuteCall, ExecuteReply, Executor, Failure, Session } from '../../schemas/calls.js';
import { MockPlan, TAKES_FILES } from '../../schemas/controls.js';
import { EvalmeshError } from '../../schemas/errors.js';
import { CLASSIFICATIONS, choice, json, optional, strict, text } from '../../schemas/fields.js';
import { canonicalJson, isObject } from '../../schemas/json.js';
import type { MockStats } from '../../schemas/trace.js';
import { createValidator } from '../../schemas/validate.js';
import { leaseMocks, type MockLease } from '../resources/mocks/lease.js';
import { createPrivateDirectory, type PrivateDirectory } from '../resources/workspace.js';
import { resourcePath } from '../sdk/resources.js';
import { CUSTOM_EXECUTOR_EXCHANGE_SCHEMA_VERSION, toCustomRequest } from './custom-request.js';
import { DEFAULT_MAX_IN_FLIGHT, type Declaration } from './declaration.js';
import type { Program, ProgramFault } from './program.js';
import {
  createReader,
  failed,
  NO_RUNTIME_CONTEXT,
  reportedFailure,
  reportedUsage,
  responseOf,
} from './response.js';
import { type Snapshots, writeSnapshots } from './snapshots.js';

const PREFIX = 'OMK_CUSTOM_EXECUTOR_';
const FAULT_CODES: Record<ProgramFault, string> = {
  'spawn-failed': `${PREFIX}SPAWN_FAILED`,
  'output-limit': `${PREFIX}OUTPUT_LIMIT_EXCEEDED`,
  'nonzero-exit': `${PREFIX}EXIT_NONZERO`,
  'not-utf8': `${PREFIX}OUTPUT_INVALID`,
  'identity-changed': `${PREFIX}IDENTITY_CHANGED`,
  aborted: `${PREFIX}CANCELLED`,
  'timed-out': 'timeout',
};

const content = strict({
  value: json,
  classification: choice('public', 'sensitive', 'secret'),
  mediaType: optional(text),
});
const readResponse = createReader(
  responseOf(CUSTOM_EXECUTOR_EXCHANGE_SCHEMA_VERSION, content),
  `${PREFIX}OUTPUT_INVALID`,
);
const mockPlan = createValidator(MockPlan);

export function createCustomExecutor(
  { registryId, version, mockTools = false, ...declared }: Declaration & { mockTools?: boolean },
  program: Program,
): Executor {
  return {
    registryId,
    version,
    schemas: declared.schemas,
    // Seeds, tool lists, MCP and mocks work only if the program honours them, so its owner declares those.
    capabilities: {
      maxInFlight: DEFAULT_MAX_IN_FLIGHT,
      mayQueue: true,
      workspace: true,
      trace: 'optional',
      ...(mockTools && { mockInterception: 'pre-tool-call' }),
      ...declared.capabilities,
      additions: [TAKES_FILES, ...(declared.capabilities?.additions ?? [])],
      protocol: 'session',
    },
    fingerprintFacets: {
      ...declared.fingerprintFacets,
      ...program.facets,
      exchange: CUSTOM_EXECUTOR_EXCHANGE_SCHEMA_VERSION,
      mockTools,
    },
    fingerprintBasis: 'content-derived',
    preflight: (requirements) => program.preflight(requirements, declared.preflightCommands),
    openSession: (call) => openTrial(call, program, mockTools),
  };
}

async function openTrial(
  first: ExecuteCall,
  program: Program,
  mockTools: boolean,
): Promise<Session | { failure: Failure }> {
  const { workspace, mockInterception: mocks } = first.controls ?? {};
  if (first.runtimeContext !== undefined) return NO_RUNTIME_CONTEXT;
  if (mocks && !mockPlan.is(mocks))
    return failed(`${PREFIX}MOCK_CONFIG_INVALID`, 'The mock plan is malformed');
  if (workspace && !workspace.digest)
    return failed(`${PREFIX}WORKSPACE_LEASE_MISSING`, 'The workspace was not uploaded, and has no digest');

  let directory: PrivateDirectory | undefined;
  let snapshots: Snapshots;
  try {
    const archive = workspace?.digest ? await readFile(resourcePath(workspace.digest)) : undefined;
    directory = await createPrivateDirectory();
    snapshots = await writeSnapshots(directory.path, first, archive);
  } catch (error) {
    await directory?.remove();
    const suffix = error instanceof EvalmeshError ? 'RESOURCE_INVALID' : 'WORKING_DIRECTORY_CREATE_FAILED';
    return failed(PREFIX + suffix, (error as Error).message);
  }

  const { path, remove } = directory;
  const controls = canonicalJson(first.controls ?? {});
  let closed = false;
  // A cancelled attempt takes a moment to stop, and must not share the directory with what comes next.
  let latest: Promise<unknown> = Promise.resolve();

  async function attempt(call: ExecuteCall): Promise<ExecuteReply> {
    const lease = mocks && (await leaseMocks(mocks, path, mockTools));
    const result = await program.run(`${canonicalJson(toCustomRequest(call, snapshots))}\n`, {
      signal: call.signal,
      traceparent: call.traceparent,
      root: path,
      workingDirectory: snapshots.workingDirectory,
      environment: lease?.environment,
    });
    const { durationMs } = result;
    if ('fault' in result) return { ...failed(FAULT_CODES[result.fault], result.message), durationMs };
    const reply = { ...program.mask(toReply(result.stdout)), durationMs };
    return lease ? { ...withMockStats(reply, lease), classification: 'secret' } : reply;
  }

  return {
    execute(call) {
      if (closed) return failed(`${PREFIX}TRIAL_LIFECYCLE_INVALID`, 'The trial has been closed');
      if (canonicalJson(call.controls ?? {}) !== controls)
        return failed(`${PREFIX}EXECUTION_CONTROL_MISMATCH`, 'The trial was opened with other controls');
      const reply = latest.then(() => attempt(call));
      latest = reply.catch(() => {});
      return reply;
    },
    async close() {
      closed = true;
      await latest;
      await remove().catch((cause) => {
        const code = `${PREFIX}WORKING_DIRECTORY_DISPOSE_FAILED`;
        throw new EvalmeshError(code, `${path} could not be removed`, { cause });
      });
    },
  };
}

function toReply(stdout: string): ExecuteReply {
  const { response, failure } = readResponse(stdout);
  if (failure) return { failure };
  const usage = reportedUsage(response.usage);
  if (response.resultStatus === 'failed') return { ...reportedFailure(response.error), ...usage };
  const { output, trace } = response;
  const claims: unknown[] = [output?.classification, trace?.classification];
  const classification = CLASSIFICATIONS.findLast((level) => claims.includes(level));
  return { output: output?.value, trace: trace?.value, classification, ...usage };
}

/** No trace is made up to carry them: its empty list of calls would pass `tools_not_called`. */
function withMockStats(reply: ExecuteReply, lease: MockLease): ExecuteReply {
  if (reply.failure) return reply;
  let mockStats: MockStats | undefined;
  try {
    mockStats = lease.readStats();
  } catch {
    return { ...reply, ...failed(`${PREFIX}MOCK_CONFIG_INVALID`, 'The mock counters were damaged') };
  }
  if (!mockStats || !isObject(reply.trace)) return reply;
  // A program that matched the mocks itself has left our counters at zero.
  if (reply.trace.mockStats && mockStats.hits + mockStats.misses === 0) return reply;
  return { ...reply, trace: { ...reply.trace, mockStats } };
}
