import { EvalmeshError } from '../../../schemas/errors.js';
import { isStoreFailure } from '../../store/errors.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { restoreVersions } from '../runs/versions.js';
import { remakeLocations } from './locations.js';
import { remakeTable, withTable } from './result.js';

const RUNS_AT_ONCE = 4;

/** Makes a tenant's run list, sample indexes and version bindings anew. Runs may start and end meanwhile. */
export async function rebuildViews({ store, index, shared }: Orchestrator, tenant: string) {
  // In this order, since a run is in the journal before it is in the list.
  const listed = await index.all(tenant);
  const refs = await store.listRuns(tenant);
  const journalled = new Set(refs.map(({ runId }) => runId));
  for (const { summary } of listed)
    if (!journalled.has(summary.runId)) await index.remove({ tenant, runId: summary.runId });

  const skipped: { runId: string; errorCode: string }[] = [];
  const queue = refs.values();
  async function work(): Promise<void> {
    for (const ref of queue) {
      try {
        const run = await index.rebuild(ref);
        const report = await run.report();
        if (!report || !run.hasSamples) continue;
        const finished = { run, plan: await run.plan(), report };
        await remakeTable(store, finished);
        await remakeLocations(store, await withTable(store, finished));
      } catch (error) {
        if (!(error instanceof EvalmeshError) || isStoreFailure(error)) throw error;
        skipped.push({ runId: ref.runId, errorCode: error.code });
      }
    }
  }
  await Promise.all(Array.from({ length: RUNS_AT_ONCE }, work));
  const damaged = new Set(
    skipped.flatMap(({ runId, errorCode }) => (errorCode === 'GOLD_ERASED' ? [] : runId)),
  );
  const sound = (await index.all(tenant)).filter(({ summary }) => !damaged.has(summary.runId));
  if (shared) await restoreVersions(store, tenant, sound);
  return { runCount: refs.length, skipped: skipped.sort((a, b) => (a.runId < b.runId ? -1 : 1)) };
}
