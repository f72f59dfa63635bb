import { createClient } from '@connectrpc/connect';
import { onTestFinished } from 'vitest';
import { openLocalApi } from '../../orchestrator/apps/server/local.js';
import { openStore } from '../../orchestrator/store/store.js';
import { RunService } from '../../proto/gen/evalmesh/v1/run_service_pb.js';
import { defineExecutor, serve } from '../../services/sdk/sdk.entry.js';
import { samplesOf } from './declarations.js';
import { writeFiles } from './files.js';

/** Answers "yes" for `config.skill` of every ten samples, and remembers each call. */
export function solver(overrides = {}) {
  const calls = [];
  const executor = defineExecutor({
    registryId: 'executor:solver',
    version: '1',
    capabilities: { maxInFlight: 64 },
    ...overrides,
    execute(call) {
      calls.push(call);
      return overrides.execute?.(call) ?? { output: call.input % 10 < call.config.skill ? 'yes' : 'no' };
    },
  });
  return { executor, calls };
}

export { samplesOf };

/** `new` is right 8 times in 10, and `old` 3 times. */
export function contractOf(sampleCount, overrides = {}) {
  const variant = (variantId, skill) => ({
    variantId,
    executor: { registryId: 'executor:solver', version: '1', config: { skill } },
  });
  return {
    schemaVersion: 'evalmesh.contract/v1',
    contractId: 'release',
    version: '1',
    dataset: { datasetId: 'numbers', version: '1', samples: samplesOf(sampleCount) },
    variants: [variant('old', 3), variant('new', 8)],
    evaluators: [{ evaluatorKind: 'exact-match' }],
    decision: { decisionKind: 'analysis', analysisId: 'correct:new-vs-old' },
    ...overrides,
  };
}

/** Serves a service until the test ends. */
export async function served(service) {
  const server = await serve(service, { port: 0 });
  onTestFinished(() => server.close());
  return server;
}

/** The local orchestrator, on a data directory and a nats-server of its own unless it is given a store. */
export async function localApi(serviceUrls = [], store = undefined) {
  const api = await openLocalApi(store ?? (await openStore({ dataDir: writeFiles() })), serviceUrls);
  onTestFinished(() => api.close());
  const client = (service) => createClient(service, api.transport);
  return { ...api, client, ...runsOf(client(RunService)) };
}

export function runsOf(runs) {
  const submit = async (contract, request = {}) =>
    (await runs.submitRun({ contractJson: JSON.stringify(contract), ...request })).run.runId;
  async function finish(runId) {
    for await (const _ of runs.watchRun({ runId }));
    const { run, planJson, reportJson } = await runs.getRun({ runId });
    return { ...run, plan: JSON.parse(planJson), report: reportJson && JSON.parse(reportJson) };
  }
  return {
    runs,
    submit,
    finish,
    run: async (contract, request = {}) => finish(await submit(contract, request)),
  };
}
