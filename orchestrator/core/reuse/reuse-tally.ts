import type { Plan } from '../../../schemas/plan.js';
import type { CallRecord } from '../../../schemas/record.js';
import type { ReuseSummary } from '../../../schemas/report.js';
import { isWorthRepeating } from '../calls/retry.js';
import { must } from '../plan/checks.js';

const oldestFirst = (a: { time: string }, b: { time: string }) => (a.time < b.time ? -1 : 1);

/** Counts which of a run's calls it made, and which it took from where. */
export class ReuseTally {
  private readonly sources = new Map<string, ReuseSummary['sources'][number]>();
  private readonly variants: ReuseSummary['variants'];
  private readonly scoring = { reused: 0, made: 0 };
  private failed = 0;

  constructor(private readonly plan: Plan) {
    this.variants = plan.variants.map(({ variantId }) => ({ variantId, reused: 0, made: 0, runIds: [] }));
  }

  add(record: CallRecord): void {
    const { stage, coordinate, reusedFrom: runId, attempts } = record;
    if (record.supplied && runId === undefined) return;
    const variant =
      stage === 'execution' ? must(this.variants[coordinate % this.variants.length]) : undefined;
    (variant ?? this.scoring)[runId === undefined ? 'made' : 'reused']++;
    if (runId === undefined) return;
    // Only a baseline hands on a supplied call, which has no time of its own.
    const time = must(attempts.at(-1)).startedAt ?? must(this.plan.baseline).submittedAt;
    const source = this.sources.get(runId) ?? { runId, calls: 0, time };
    this.sources.set(runId, source);
    source.calls++;
    if (time < source.time) source.time = time;
    const isBaseline = this.plan.baseline && variant === this.variants[0];
    if (!isBaseline && isWorthRepeating(record, this.plan.policy[stage].retry)) this.failed++;
    if (!variant) return;
    if (!variant.runIds.includes(runId)) variant.runIds.push(runId);
    if (!variant.time || time < variant.time) variant.time = time;
  }

  summarize(): ReuseSummary {
    const sources = [...this.sources.values()].sort(oldestFirst);
    const inOrder = (runIds: string[]) =>
      sources.map(({ runId }) => runId).filter((runId) => runIds.includes(runId));
    const variants = this.variants.map((variant) => ({ ...variant, runIds: inOrder(variant.runIds) }));
    return { sources, variants, scoring: this.scoring, failed: this.failed };
  }
}
