import { digestJson } from '../../../schemas/json.js';
import type { SealedBaseline } from '../../../schemas/plan.js';
import type { Sample } from '../../../schemas/sample.js';
import type { Runtime, Samples } from '../ports.js';
import { eachSample, SAMPLES_PER_TURN } from '../ports.js';
import { contentOf } from './sample-content.js';
import type { SampleName } from './sample-names.js';
import { SampleNames, shorten } from './sample-names.js';

interface Row {
  /** What its executor was sent, and then all of its content. */
  task: number;
  content: number;
}

const rowOf = (sample: Sample, { task }: SampleName): Row => ({
  task: shorten(digestJson([task, sample.controls ?? null])),
  // A row that moves to another cohort can leave the decision.
  content: shorten(digestJson([contentOf(sample), sample.analysis ?? null])),
});

/** A baseline's rows, to hold today's against. */
export class BaselineRows {
  readonly counts: SealedBaseline['rows'] = { paired: 0, added: 0, changed: 0, removed: 0 };
  private readonly byName = new Map<string, Row>();

  /** Format 1 did not say whether an id was only a row's number, so there a row goes by both of its names. */
  static async read(samples: Samples, isFormat1: boolean, runtime: Runtime): Promise<BaselineRows> {
    const [rows, names] = [new BaselineRows(), new SampleNames()];
    rows.counts.removed = samples.length;
    for (const [sample, index] of eachSample(samples)) {
      if (sample.numbered || isFormat1) names.add(sample, index);
      const name = names.of(sample, index);
      const row = rowOf(sample, name);
      rows.byName.set(name.name, row);
      if (isFormat1) rows.byName.set(names.of(sample, index, true).name, row);
      if (index % SAMPLES_PER_TURN === 0) await runtime.pause();
    }
    return rows;
  }

  /** Takes each of today's samples once. Returns whether the baseline was set the same task. */
  match(sample: Sample, name: SampleName): boolean {
    const [earlier, today] = [this.byName.get(name.name), rowOf(sample, name)];
    const { counts } = this;
    if (!earlier) counts.added++;
    else counts.removed--;
    if (earlier && earlier.content !== today.content) counts.changed++;
    if (earlier?.task === today.task) counts.paired++;
    return earlier?.task === today.task;
  }
}
