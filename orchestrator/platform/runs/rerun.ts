import { EvalmeshError } from '../../../schemas/errors.js';
import { canonicalJson } from '../../../schemas/json.js';
import { AccessLedger } from '../access/ledger.js';
import { type Dispatcher, mayName } from '../access/uploads.js';
import { StoredRun } from './documents.js';
import type { Orchestrator } from './orchestrator.js';

/** What it takes to submit a run's contract again. */
export async function submissionOf({ store, shared }: Orchestrator, caller: Dispatcher, runId: string) {
  const { tenant, actor } = caller;
  const run = await StoredRun.open(store, { tenant, runId });
  const { contract, baseline } = await run.submission();
  const { actor: submitter, datasetDigest } = run.submitted.data;
  // A plan withholds these. A contract without them would be another experiment.
  const isPrivate = contract.variants.some(
    ({ mcpConfig, mockInterception }) => mcpConfig || mockInterception,
  );
  if (shared && isPrivate && submitter !== actor)
    throw new EvalmeshError(
      'PERMISSION_DENIED',
      `the contract of run ${runId} holds MCP settings or mocks, which only the key that submitted it may read; dispatch it from its file`,
    );
  return {
    contractJson: canonicalJson(contract),
    baseline: baseline === undefined ? undefined : { runId: baseline || undefined },
    isErased: (await AccessLedger.read(store, tenant)).erasedRuns.has(runId),
    hasSamples:
      (await store.blobs(tenant).has(datasetDigest)) &&
      (!shared || (await mayName(store, caller, datasetDigest))),
  };
}
