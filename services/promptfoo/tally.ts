import type { Assertion } from '../../schemas/promptfoo.js';
import type { Outcome } from './outcome.js';

/** A test's or a set's result. Its score is a weighted mean, and with a threshold that score alone decides. */
export class Tally {
  readonly #total = new Mean();
  readonly named = new Map<string, Mean>();
  #allPass = true;

  add({ weight = 1, metric }: Assertion, { pass, score, namedScores }: Outcome, members?: Tally): void {
    this.#total.add(score, weight);
    // A weight of 0 excuses an assertion, but not a set.
    this.#allPass &&= pass || (weight === 0 && !members);
    if (metric) this.#mean(metric).add(score, weight || 1);
    for (const [name, each] of Object.entries(namedScores ?? {}))
      if (name !== metric) this.#mean(name).add(each, weight || 1);
    for (const [name, mean] of members?.named ?? [])
      if (name !== metric) this.#mean(name).add(mean.value, mean.weight * (weight || 1));
  }

  outcome(threshold: number | undefined): Outcome {
    const score = this.#total.value;
    return { pass: threshold === undefined ? this.#allPass : score >= threshold, score };
  }

  #mean(name: string): Mean {
    const mean = this.named.get(name) ?? new Mean();
    this.named.set(name, mean);
    return mean;
  }
}

export class Mean {
  #sum = 0;
  weight = 0;

  add(score: number, weight: number): void {
    this.#sum += score * weight;
    this.weight += weight;
  }

  get value(): number {
    return this.weight > 0 ? this.#sum / this.weight : 0;
  }
}
