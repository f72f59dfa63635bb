import { refuse } from '../../../schemas/errors.js';
import type { Sampling } from '../../../schemas/experiment.js';
import { canonicalJson, resolvePointer } from '../../../schemas/json.js';
import type { Plan } from '../../../schemas/plan.js';
import type { Sample } from '../../../schemas/sample.js';
import { createRandom, shuffle } from '../statistics/random.js';
import { assign } from './assignment.js';
import { must } from './checks.js';
import { contentOf } from './repeats.js';

const MAX_COORDINATES = 20_000_000;

/**
 * Which trials a run has, and how they group into independent units. Numbers only, so that it stays small.
 */
export class Design {
  readonly sampleCount: number;
  readonly trials: number;
  readonly coordinateCount: number;
  unitCount = 0;
  /** Each unit's stratum. */
  strata: number[] | undefined;

  /** A unit's samples are a linked list: its first, then each one's next, ending with -1. */
  private readonly firstSample: Int32Array;
  private readonly nextSample: Int32Array;
  private readonly unitsByKey = new Map<string, { unit: number; lastSample: number }>();
  private readonly strataByKey = new Map<string, number>();
  private readonly unitKey: [field: string, pointer: string] | undefined;
  /** Each sample's variant, in an independent design. */
  private assignment: Uint32Array | undefined;

  constructor(
    private readonly experiment: Plan['experiment'],
    private readonly variantIds: readonly string[],
    sampleCount: number,
  ) {
    this.sampleCount = sampleCount;
    this.trials = experiment.trials;
    this.coordinateCount = sampleCount * this.trials * variantIds.length;
    if (this.coordinateCount > MAX_COORDINATES) {
      refuse(
        ['dataset'],
        `makes ${this.coordinateCount} trials, and a run holds at most ${MAX_COORDINATES}; split it`,
      );
    }
    this.firstSample = new Int32Array(sampleCount);
    this.nextSample = new Int32Array(sampleCount).fill(-1);
    this.unitKey = unitKeyOf(experiment.sampling);
    if (experiment.sampling.stratumKey !== undefined) this.strata = [];
  }

  get variantCount(): number {
    return this.variantIds.length;
  }

  get trialCount(): number {
    return this.assignment ? this.sampleCount * this.trials : this.coordinateCount;
  }

  coordinate(sample: number, trial: number, variant: number): number {
    return (sample * this.trials + trial) * this.variantCount + variant;
  }

  locate(coordinate: number): { sample: number; trial: number; variant: number } {
    const block = Math.floor(coordinate / this.variantCount);
    return {
      sample: Math.floor(block / this.trials),
      trial: block % this.trials,
      variant: coordinate % this.variantCount,
    };
  }

  runs(sample: number, variant: number): boolean {
    return !this.assignment || this.assignment[sample] === variant;
  }

  samplesOf(unit: number): number[] {
    const first = must(this.firstSample[unit]);
    // Most units have one sample, and an array that grows takes room for seventeen.
    const samples = [first];
    for (let sample = must(this.nextSample[first]); sample >= 0; sample = must(this.nextSample[sample]))
      samples.push(sample);
    return samples;
  }

  /** Every unit, in dataset order or in the random order that the seed fixes. */
  unitOrder(random: boolean): Uint32Array {
    const order = new Uint32Array(this.unitCount).map((_, unit) => unit);
    if (random) shuffle(order, createRandom(`${this.experiment.seed}/order`));
    return order;
  }

  /** Takes each sample once, in order, and returns its unit. `close` follows the last. */
  add(sample: Sample, index: number): number {
    const {
      repeatedRows,
      sampling: { stratumKey },
    } = this.experiment;
    const stratum =
      stratumKey === undefined ? 0 : this.stratumOf(keyOf(sample, index, ['stratumKey', stratumKey]));
    const key =
      repeatedRows === 'one-unit' ? contentOf(sample) : this.unitKey && keyOf(sample, index, this.unitKey);
    const known = key === undefined ? undefined : this.unitsByKey.get(key);
    if (known) {
      if (this.strata && this.strata[known.unit] !== stratum) {
        refuse(
          ['dataset', 'samples', index],
          'is in another stratum than the rest of its unit; keep each cluster within one stratum',
        );
      }
      this.nextSample[known.lastSample] = index;
      known.lastSample = index;
      return known.unit;
    }
    if (key !== undefined) this.unitsByKey.set(key, { unit: this.unitCount, lastSample: index });
    this.firstSample[this.unitCount++] = index;
    this.strata?.push(stratum);
    return this.unitCount - 1;
  }

  close(): void {
    const { sampling, seed } = this.experiment;
    if (sampling.samplingKind === 'independent') {
      const strata = Array.from({ length: this.strataByKey.size || 1 }, (): number[] => []);
      for (let sample = 0; sample < this.sampleCount; sample++)
        strata[this.strata?.[sample] ?? 0]?.push(sample);
      this.assignment = assign(strata, sampling, this.variantIds, seed);
    }
    this.unitsByKey.clear();
  }

  private stratumOf(key: string): number {
    if (!this.strataByKey.has(key)) this.strataByKey.set(key, this.strataByKey.size);
    return must(this.strataByKey.get(key));
  }
}

export function unitKeyOf(sampling: Sampling): [string, string] | undefined {
  if (sampling.samplingKind === 'independent') return undefined;
  if (sampling.clusterKey !== undefined) return ['clusterKey', sampling.clusterKey];
  if (sampling.samplingKind === 'solo' || (sampling.pairingKey ?? '/sampleId') === '/sampleId')
    return undefined;
  return ['pairingKey', must(sampling.pairingKey)];
}

function keyOf(
  { sampleId, input, executionContext }: Sample,
  index: number,
  [field, pointer]: [string, string],
): string {
  const value = resolvePointer(
    { sampleId, input, ...(executionContext !== undefined && { executionContext }) },
    pointer,
  );
  if (value === undefined)
    refuse(['dataset', 'samples', index], `has nothing at ${pointer}, the ${field}; every sample needs it`);
  return canonicalJson(value);
}
