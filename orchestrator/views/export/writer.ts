import type { Json } from '../../../schemas/json.js';
import type { Sample } from '../../../schemas/sample.js';
import type { TrialEvidence } from '../../platform/results/evidence.js';
import type { Result } from '../../platform/results/result.js';
import type { TrialUsage } from '../../platform/results/trial-usage.js';

export interface SampleGold {
  sample: Sample;
  trials: TrialEvidence[];
}

/** Quickest when samples are asked for in the table's `sampleOrder`. */
export type Gold = (sample: number) => Promise<SampleGold>;

/** It reads the whole run, so only the writers that show usage ask. */
export type ReadUsage = () => Promise<ReadonlyMap<number, TrialUsage>>;

/** A writer that is given no `gold` has no way to reach any. */
export type Writer = (result: Result, gold: Gold | undefined, readUsage: ReadUsage) => AsyncIterable<string>;

/** Text as it is, and any other value as JSON. */
export function textOf(value: Json | undefined): string | undefined {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

const EXCERPT_LENGTH = 2000;

/** What a person needs to see why a sample went as it did, cut to a length that a web page takes. */
export function excerpts(
  { sample, trials }: SampleGold,
  variants: number[],
): { label: string; text: string }[] {
  const outputs = trials
    .filter(({ variant }) => variants.includes(variant))
    .map(({ execution, trialIndex }): [string, Json | undefined] => [
      `Output of ${execution?.variantId}${trialIndex > 0 ? `, trial ${trialIndex + 1}` : ''}`,
      execution?.callStatus === 'completed' ? execution.output : execution?.attempts.at(-1)?.error,
    ]);
  return [['Input', sample.input] as const, ['Expected', sample.expected] as const, ...outputs].flatMap(
    ([label, value]) => {
      const text = textOf(value);
      if (text === undefined) return [];
      return {
        label,
        text: text.length > EXCERPT_LENGTH ? `${text.slice(0, EXCERPT_LENGTH).toWellFormed()} [cut]` : text,
      };
    },
  );
}
