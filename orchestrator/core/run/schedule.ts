import type { Sealed } from '../plan/seal.js';
import { createRandom, shuffle } from '../statistics/random.js';

/** Blocks that start together, and the order in which their trials do. */
export interface Group {
  /** How far into the order of units the group's first block is. */
  position: number;
  blocks: number[][];
  order: number[];
}

/**
 * The order in which trials start. A block is one repetition of one sample, for every variant that runs it.
 */
export function* schedule(
  { design, plan }: Sealed,
  units: Uint32Array,
  unitByUnit: boolean,
): Generator<Group> {
  const { schedulingKind, blockSize = 1 } = plan.experiment.scheduling;
  const random = createRandom(`${plan.experiment.seed}/schedule`);
  // Repetitions are spread over the run, so that drift does not fall on one sample, unless whole units are
  // needed early.
  const [passes, trialsPerPass] =
    unitByUnit || schedulingKind === 'sequential' ? [1, design.trials] : [design.trials, 1];
  let group: Group | undefined;

  for (let pass = 0; pass < passes; pass++) {
    for (const [position, unit] of units.entries()) {
      for (const sample of design.samplesOf(unit)) {
        for (let trial = pass; trial < pass + trialsPerPass; trial++) {
          const first = schedulingKind === 'sequential' ? 0 : position + trial;
          const block: number[] = [];
          for (let step = 0; step < design.variantCount; step++) {
            const variant = (first + step) % design.variantCount;
            if (design.runs(sample, variant)) block.push(design.coordinate(sample, trial, variant));
          }
          if (group && group.order.length + block.length > blockSize) {
            yield finish(group);
            group = undefined;
          }
          group ??= { position, blocks: [], order: [] };
          group.blocks.push(block);
          group.order.push(...block);
        }
      }
    }
  }
  if (group) yield finish(group);

  function finish(full: Group): Group {
    if (schedulingKind === 'randomized-block') shuffle(full.order, random);
    return full;
  }
}
