import type { Service, Usage } from '../../../schemas/calls.js';
import type { Attempt } from '../../../schemas/record.js';
import { serviceKey } from '../../../schemas/service.js';
import type { RunLifecycle } from '../run/lifecycle.js';
import type { Scorer } from '../scoring/scorer.js';

const PARTS = {
  providerCost: {
    code: 'provider-cost-unreported',
    noun: 'cost',
    isIn: (usage?: Usage) => usage?.providerCost !== undefined,
  },
  usage: {
    code: 'usage-unreported',
    noun: 'token counts',
    isIn: (usage?: Usage) => (usage?.totalTokens ?? usage?.inputTokens ?? usage?.outputTokens) !== undefined,
  },
};

/** Stops a run whose executor proves not to report the cost, or the tokens, that are to be scored. */
export class ReportingWatch {
  private readonly needed: (typeof PARTS)[keyof typeof PARTS][];
  /** How many answers each executor has given without them. Null once one had them. */
  private readonly misses = new Map<Service, number | null>();

  constructor(
    scorers: readonly Scorer[],
    private readonly lifecycle: RunLifecycle,
  ) {
    this.needed = (['providerCost', 'usage'] as const)
      .filter((part) => scorers.some(({ reads }) => reads[part]))
      .map((part) => PARTS[part]);
  }

  /** It judges by all of the first `window` answers, which came back in no particular order. */
  add(service: Service, { attemptStatus, usage }: Attempt, window: number): void {
    const misses = this.misses.get(service);
    if (attemptStatus !== 'completed' || misses === null) return;
    const lacking = this.needed.find(({ isIn }) => !isIn(usage));
    const count = (misses ?? 0) + 1;
    this.misses.set(service, lacking ? count : null);
    if (!lacking || count < window) return;
    const message = `The contract scores the ${lacking.noun} of calls, and ${serviceKey(service)} answered without any. Have it report that, or remove the assertion or metric.`;
    this.lifecycle.end('draining', {
      status: 'failed',
      error: { code: lacking.code, stage: 'execution', message },
    });
  }
}
