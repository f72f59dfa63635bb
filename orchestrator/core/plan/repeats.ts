import { refuse } from '../../../schemas/errors.js';
import { digestJson } from '../../../schemas/json.js';
import type { Sample } from '../../../schemas/sample.js';
import { shorten } from './sample-names.js';

/** The same for rows that set the same task and are graded alike, whatever their ids and labels. */
export function contentOf({
  controls,
  evaluationContext,
  executionContext,
  expected,
  input,
}: Sample): string {
  return digestJson({ controls, evaluationContext, executionContext, expected, input });
}

/** Counts the rows that repeat one in another unit, since each would pass for fresh evidence. */
export class RepeatCounter {
  private readonly firstUnits = new Map<number, number>();
  private repeats = 0;
  private example = '';

  add(sample: Sample, unit: number): void {
    const content = shorten(contentOf(sample));
    const first = this.firstUnits.get(content);
    if (first === undefined) this.firstUnits.set(content, unit);
    else if (first !== unit && this.repeats++ === 0) this.example = sample.sampleId;
  }

  assertFew(sampleCount: number): void {
    if (this.repeats <= sampleCount / 10) return;
    refuse(
      ['experiment', 'repeatedRows'],
      `${this.repeats} of the ${sampleCount} rows are exact repeats of others (the first is sample "${this.example}"), and would pass for fresh evidence; ` +
        'set this to "one-unit" to count each distinct row once, or to "independent" if the rows are independent draws, as from traffic',
    );
  }
}
