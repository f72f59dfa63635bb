import { canonicalJson, isObject } from '../../../schemas/json.js';
import type { CallRecord } from '../../../schemas/record.js';

/** Finds the models whose calls were priced differently in the runs that made them. */
export class PriceTally {
  /** By model, and then by the run that made the call: the rates that occur, of which a model may have tiers. */
  private readonly rates = new Map<string, Map<string | undefined, Set<string>>>();

  add({ attempts, reusedFrom }: CallRecord): void {
    const details = attempts.at(-1)?.usage?.details;
    if (!isObject(details) || !isObject(details.prices)) return;
    const { model, input = null, cachedInput = null, output = null } = details.prices;
    const byRun = this.rates.get(String(model)) ?? new Map();
    this.rates.set(
      String(model),
      byRun.set(
        reusedFrom,
        (byRun.get(reusedFrom) ?? new Set()).add(canonicalJson([input, cachedInput, output])),
      ),
    );
  }

  get haveChanged(): boolean {
    return [...this.rates.values()].some((byRun) => {
      const [first = [], ...others] = [...byRun.values()].map((rates) => [...rates]);
      return others.some((rates) => !rates.some((rate) => first.includes(rate)));
    });
  }
}
