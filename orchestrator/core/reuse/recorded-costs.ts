import { digestJson } from '../../../schemas/json.js';
import type { Plan } from '../../../schemas/plan.js';
import type { CallRecord } from '../../../schemas/record.js';
import { serviceKey } from '../../../schemas/service.js';
import { costInDollars } from '../scoring/execution-facts.js';

/** From the most alike to the least: the same variant, and then the same service and config under another prompt. */
export function costLabelsOf({ executor, runtime, artifact }: Plan['variants'][number]): string[] {
  const model = `${serviceKey(executor)} ${runtime.configDigest}`;
  return [`${model} ${digestJson(artifact?.content ?? null)}`, model];
}

/** What recorded calls cost, in US dollars, for a plan to estimate its bill from. */
export class RecordedCosts {
  private readonly sums = new Map<string, { dollars: number; calls: number }>();

  add(labels: readonly string[], record: CallRecord): void {
    const dollars =
      record.callStatus === 'completed' && !record.conversation ? costInDollars(record) : undefined;
    if (typeof dollars !== 'number') return;
    for (const label of labels) {
      const sum = this.sums.get(label) ?? { dollars: 0, calls: 0 };
      this.sums.set(label, { dollars: sum.dollars + dollars, calls: sum.calls + 1 });
    }
  }

  meanOf(label: string): number | undefined {
    const sum = this.sums.get(label);
    return sum && sum.dollars / sum.calls;
  }
}

/** A scoring call does not say which model it asked, so it is alike only under the same panel. */
export function scoringLabelOf({ evaluators, simulatedUser }: Plan, service: string): string {
  const members = evaluators.flatMap(({ spec }) => ('judges' in spec && spec.judges) || []);
  const asked = [...members, ...(simulatedUser ? [simulatedUser] : [])]
    .filter(({ judge }) => serviceKey(judge) === service)
    .map(({ model, effort, judge }) => digestJson([model, effort ?? null, judge.config ?? {}]));
  return [service, ...new Set(asked.sort())].join(' ');
}
