import { digestJson } from '../../schemas/json.js';
import type { Plan } from '../../schemas/plan.js';
import type { Report } from '../../schemas/report.js';
import { measurementDesign } from '../core/comparability.js';
import type { Store } from '../jetstream/store.js';
import { StoredRun } from './documents.js';

/** Where a scored run stands in its contract's history. */
export interface Lineage {
  /** The same for runs whose designs are compatible. */
  partitionId: string;
  measurementId: string;
  reportDigest: string;
}

/** Undefined for a run that has no report, or that only executed. */
export async function lineageOf(
  store: Store,
  run: StoredRun,
  report: Report | undefined,
): Promise<Lineage | undefined> {
  const reportDigest = run.last.receipt?.reportDigest;
  if (!reportDigest || !report?.variants.some(({ metrics }) => Object.keys(metrics).length > 0))
    return undefined;
  const [plan, measurementId] = await Promise.all([run.plan(), measurementOf(store, run.ref.tenant, report)]);
  return { partitionId: partitionOf(plan), measurementId, reportDigest };
}

function partitionOf(plan: Plan): string {
  return digestJson({ ...measurementDesign(plan, 'decision'), variants: plan.variants.length });
}

/** The run that first called the executors. Repeating failed calls makes no second measurement. */
export async function measurementOf(store: Store, tenant: string, report: Report): Promise<string> {
  const { runId, retried } = report.bundles.execution;
  const source = report.provenance.reused?.runId;
  if (!retried || source === undefined) return runId;
  const earlier = await (await StoredRun.open(store, { tenant, runId: source })).report();
  return earlier ? measurementOf(store, tenant, earlier) : runId;
}
