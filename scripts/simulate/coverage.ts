import jStat from 'jstat';
import { differenceInterval, meanInterval } from '../../orchestrator/core/statistics/adjusted-t.js';
import type { Estimate } from '../../orchestrator/core/statistics/estimate.js';
import { createRandom } from '../../orchestrator/core/statistics/random.js';
import { binary, exponential, lognormal, type Population, rareSpike, ratings } from './populations.js';

const LEVEL = 0.95;
const CLUSTER_SIZE = 5;

/** One population under one design, at one size. */
export interface Cell {
  metric: string;
  design: string;
  population: string;
  bounded: boolean;
  n: number;
  coverage: number;
  /** The coverage of the plain t interval on the same data. */
  plainCoverage: number;
  /** Mean width over the plain t interval's mean width. */
  widthRatio: number;
  /** Runs that gave no interval, or one of no width. They count as not covering. */
  degenerate: number;
}

type Pair = [control: Population, treatment: Population];
type Random = () => number;

interface Design {
  name: string;
  /** Whether it measures treatment minus control, or the treatment alone. */
  compares: boolean;
  /** Draws one experiment, and gives its interval and the arms of unit values behind it. */
  run(pair: Pair, n: number, random: Random): { interval: Estimate; arms: Float64Array[] };
}

const near = (rank: number, chance: number, random: Random) => (random() < chance ? rank : random());
const score = ([, treatment]: Pair, rank: number) => treatment.at(rank);
const difference =
  (agreement: number) =>
  ([control, treatment]: Pair, rank: number, random: Random) =>
    treatment.at(near(rank, agreement, random)) - control.at(rank);
type Draw = ReturnType<typeof difference>;

const clustered =
  (member: Draw): Draw =>
  (pair, rank, random) => {
    let sum = 0;
    for (let index = 0; index < CLUSTER_SIZE; index++) sum += member(pair, near(rank, 0.5, random), random);
    return sum / CLUSTER_SIZE;
  };

function sample(n: number, draw: () => number): Float64Array {
  const values = new Float64Array(n);
  for (let index = 0; index < n; index++) values[index] = draw();
  return values;
}

function oneSeries(name: string, compares: boolean, draw: Draw): Design {
  return {
    name,
    compares,
    run(pair, n, random) {
      const values = sample(n, () => draw(pair, random(), random));
      const scale = pair[0].bounds;
      const bounds = scale && compares ? { min: scale.min - scale.max, max: scale.max - scale.min } : scale;
      return { interval: meanInterval({ values }, { level: LEVEL, bounds }), arms: [values] };
    },
  };
}

const DESIGNS: Design[] = [
  oneSeries('single', false, score),
  oneSeries('single, clustered', false, clustered(score)),
  oneSeries('paired', true, difference(0.5)),
  oneSeries('paired, clustered', true, clustered(difference(0.5))),
  oneSeries('paired, near-identical', true, difference(0.9)),
  {
    name: 'independent',
    compares: true,
    run([control, treatment], n, random) {
      const before = sample(n, () => control.at(random()));
      const after = sample(n, () => treatment.at(random()));
      const options = { level: LEVEL, bounds: control.bounds };
      const interval = differenceInterval({ values: before }, { values: after }, options);
      return { interval, arms: [after, before] };
    },
  },
];

const RATES = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95].map(binary);
const RATINGS = [
  ratings(60, 25, 10, 3, 2),
  ratings(20, 20, 20, 20, 20),
  ratings(40, 8, 4, 8, 40),
  ratings(2, 13, 70, 13, 2),
  ratings(3, 7, 20, 40, 30),
  ratings(5, 0, 0, 45, 50),
  ratings(1, 1, 3, 15, 80),
  ratings(5, 0, 0, 0, 95),
];

/** Each population against itself, and against the next one. */
function neighbours(populations: Population[]): Pair[] {
  return populations.flatMap((control, index) =>
    populations.slice(index, index + 2).map((treatment): Pair => [control, treatment]),
  );
}

function scaled(metric: string, create: (scale?: number) => Population) {
  const base = create();
  return { metric, singles: [base], pairs: [base, create(1.5)].map((other): Pair => [base, other]) };
}

/** Every population under every design, at one size. */
export function simulateCoverage(n: number, runs: number): Cell[] {
  const metrics = [
    { metric: 'binary', singles: RATES, pairs: neighbours(RATES) },
    { metric: '1 to 5', singles: RATINGS, pairs: neighbours(RATINGS) },
    scaled('exponential', exponential),
    scaled('lognormal', (scale) => lognormal(1, scale)),
    scaled('rare spike', rareSpike),
  ];
  return metrics.flatMap(({ metric, singles, pairs }) =>
    DESIGNS.flatMap((design) =>
      (design.compares ? pairs : singles.map((only): Pair => [only, only])).map((pair) => ({
        metric,
        ...simulateCell(design, pair, n, runs),
      })),
    ),
  );
}

function simulateCell(design: Design, pair: Pair, n: number, runs: number): Omit<Cell, 'metric'> {
  const [control, treatment] = pair;
  const population = design.compares ? `${treatment.name} against ${control.name}` : treatment.name;
  const truth = treatment.mean - (design.compares ? control.mean : 0);
  const random = createRandom(`${design.name}/${population}/${truth}/${n}`);
  const t = jStat.studentt.inv((1 + LEVEL) / 2, design.name === 'independent' ? 2 * n - 2 : n - 1);
  const total = { covered: 0, width: 0, plainCovered: 0, plainWidth: 0, degenerate: 0 };
  for (let run = 0; run < runs; run++) {
    const { interval, arms } = design.run(pair, n, random);
    const [first, second] = arms.map(summarise);
    const plainError = t * Math.sqrt((first?.variance ?? 0) + (second?.variance ?? 0));
    total.plainCovered += +(Math.abs((first?.mean ?? 0) - (second?.mean ?? 0) - truth) <= plainError);
    total.plainWidth += 2 * plainError;
    if ('reasonCode' in interval || interval.upper <= interval.lower) {
      total.degenerate++;
      continue;
    }
    total.covered += +(interval.lower <= truth && truth <= interval.upper);
    total.width += interval.upper - interval.lower;
  }
  return {
    design: design.name,
    population,
    bounded: control.bounds !== undefined,
    n,
    coverage: total.covered / runs,
    plainCoverage: total.plainCovered / runs,
    widthRatio: total.width / total.plainWidth,
    degenerate: total.degenerate,
  };
}

/** The mean and its variance, worked out apart from the code under test. */
function summarise(values: Float64Array): { mean: number; variance: number } {
  let sum = 0;
  let squares = 0;
  for (let index = 0; index < values.length; index++) {
    const value = values[index] ?? 0;
    sum += value;
    squares += value * value;
  }
  const mean = sum / values.length;
  return { mean, variance: Math.max(0, squares / values.length - mean * mean) / (values.length - 1) };
}
