// Labels are kept as blobs, which the tenant's access journal names. They belong to the run that they were given for.

import { LRUCache } from 'lru-cache';
import { canonicalJson, digestJson } from '../../../schemas/json.js';
import type { LabelBatch, LabelSources } from '../../../schemas/labels.js';
import type { Plan } from '../../../schemas/plan.js';
import type { Store } from '../../store/store.js';
import type { RunRef } from '../../store/subjects.js';
import { AccessLedger } from '../access/ledger.js';
import { StoredRun } from '../runs/documents.js';
import type { RunIndex } from '../runs/run-index.js';

type BatchRefs = LabelSources['batches'];

/** A console reads all of a run's batches at each key press. */
const batches = new LRUCache<string, LabelBatch>({ max: 20_000, ttl: 600_000, ttlAutopurge: true });

/** These runs, and every run that they were built on. */
export async function findAncestry(
  store: Store,
  tenant: string,
  runIds: readonly string[],
): Promise<Set<string>> {
  const found = new Set(runIds);
  for (const runId of found) {
    const plan = await (await StoredRun.find(store, { tenant, runId }))?.plan();
    for (const earlier of plan ? sourcesOf(plan) : []) found.add(earlier);
  }
  return found;
}

const sourcesOf = ({ reuse, baseline }: Plan) => [
  ...(reuse?.runIds ?? []),
  ...(baseline ? [baseline.runId] : []),
];

/** Oldest first. */
export async function listBatches(
  store: Store,
  tenant: string,
  runIds: ReadonlySet<string>,
): Promise<BatchRefs> {
  const { labelBatches, erasedRuns } = await AccessLedger.read(store, tenant);
  return labelBatches.filter(({ runId }) => runIds.has(runId) && !erasedRuns.has(runId));
}

/** Those of a run that has been erased since are gone, and their items count as missing. */
export async function readBatches(store: Store, tenant: string, refs: BatchRefs): Promise<LabelBatch[]> {
  const { erasedRuns } = await AccessLedger.read(store, tenant);
  const read: LabelBatch[] = [];
  for (const { runId, digest } of refs) {
    if (erasedRuns.has(runId)) continue;
    const batch = batches.get(digest) ?? JSON.parse((await store.blobs(tenant).get(digest)).toString());
    batches.set(digest, batch);
    read.push(batch);
  }
  return read;
}

export async function storeBatch(store: Store, { tenant, runId }: RunRef, batch: LabelBatch): Promise<void> {
  const digest = await store.blobs(tenant).put(canonicalJson(batch));
  await store
    .access(tenant)
    .append(batch.actor, 'labels.added', { runId, digest, count: batch.labels.length });
  // An erasure that began meanwhile may have missed it.
  if ((await AccessLedger.read(store, tenant)).erasedRuns.has(runId))
    await eraseBatches(store, { tenant, runId });
}

export async function eraseBatches(store: Store, { tenant, runId }: RunRef): Promise<void> {
  const { labelBatches } = await AccessLedger.read(store, tenant);
  for (const { digest } of labelBatches.filter((batch) => batch.runId === runId)) {
    batches.delete(digest);
    await store.blobs(tenant).delete(digest);
  }
}

/** The labels that a new run decides with: those given for the runs that it builds on. */
export async function findLabelSources(
  { store, index }: { store: Store; index: RunIndex },
  tenant: string,
  plan: Plan,
): Promise<LabelSources | undefined> {
  const refs = await listBatches(store, tenant, await findAncestry(store, tenant, sourcesOf(plan)));
  if (refs.length === 0) return undefined;

  const digests = new Set(refs.map(({ digest }) => digest));
  const earlierLooks: string[] = [];
  for (const { summary, hasUsedLabels } of await index.ofContract(tenant, plan.contractId)) {
    if (!hasUsedLabels || summary.decisionStatus === undefined) continue;
    const earlier = await (await StoredRun.open(store, { tenant, runId: summary.runId })).plan();
    const used = earlier.labelSources?.batches ?? [];
    const isSameLook = used.length === refs.length && earlier.labels?.count === plan.labels?.count;
    const isSameQuestion =
      earlier.labels?.metricId === plan.labels?.metricId &&
      digestJson(earlier.variants) === digestJson(plan.variants);
    if (isSameQuestion && !isSameLook && used.some(({ digest }) => digests.has(digest)))
      earlierLooks.push(summary.runId);
  }
  return { batches: refs, earlierLooks: earlierLooks.length > 0 ? earlierLooks : undefined };
}
