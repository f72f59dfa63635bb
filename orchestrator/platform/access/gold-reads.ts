import type { AccessEvent } from '../../../schemas/access-event.js';
import type { Store } from '../../store/store.js';
import type { RunRef } from '../../store/subjects.js';

/**
 * The latest `count` reads of a run's gold before the sequence `before`, newest first. Whoever names the
 * run's dataset in a contract of their own has read it too.
 */
export async function findGoldReads(
  store: Store,
  { tenant, runId }: RunRef,
  { datasetDigest, count, before }: { datasetDigest: string; count: number; before: number },
): Promise<AccessEvent[]> {
  const reads: AccessEvent[] = [];
  for await (const event of store.access(tenant).events()) {
    if (event.sequence >= before) break;
    if (event.eventKind !== 'gold.read') continue;
    if (event.data.runId !== runId && event.data.blobDigest !== datasetDigest) continue;
    if (reads.push(event) > count) reads.shift();
  }
  return reads.reverse();
}
