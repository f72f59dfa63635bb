import type { LabelBatch } from '../../../schemas/labels.js';
import { mean } from '../statistics/mean.js';

/** Who gave a label. A key cannot overrule another's labels by giving the same name. */
export const labellerOf = ({ actor, labeller }: Pick<LabelBatch, 'actor' | 'labeller'>): string =>
  `${actor}\n${labeller.toLowerCase()}`;

/** The labels that stand: each person's latest for each item. */
export class LabelBook {
  private readonly items = new Map<string, Map<string, number>>();

  /** Oldest first. */
  constructor(batches: readonly LabelBatch[]) {
    for (const batch of batches) {
      for (const { itemId, value } of batch.labels) {
        const given = this.items.get(itemId) ?? new Map<string, number>();
        if (value === undefined) given.delete(labellerOf(batch));
        else given.set(labellerOf(batch), value);
        if (given.size > 0) this.items.set(itemId, given);
        else this.items.delete(itemId);
      }
    }
  }

  get itemCount(): number {
    return this.items.size;
  }

  /** By labeller. */
  labelsOf(itemId: string): ReadonlyMap<string, number> {
    return this.items.get(itemId) ?? new Map();
  }

  /** The mean of its labels. Each key has one voice, so that it cannot outvote another by taking more names. */
  scoreOf(itemId: string): number | undefined {
    const byActor = new Map<string, number[]>();
    for (const [labeller, value] of this.labelsOf(itemId)) {
      const actor = labeller.slice(0, labeller.lastIndexOf('\n'));
      byActor.set(actor, [...(byActor.get(actor) ?? []), value]);
    }
    return byActor.size > 0 ? mean([...byActor.values()].map(mean)) : undefined;
  }
}
