// The corrected interval, on generated judges from useless to perfect.

import { correctedInterval } from '../../orchestrator/core/statistics/adjusted-ppi.js';
import { meanInterval } from '../../orchestrator/core/statistics/adjusted-t.js';
import type { Bounds, Estimate } from '../../orchestrator/core/statistics/estimate.js';
import { createRandom } from '../../orchestrator/core/statistics/random.js';
import { average, percent } from './targets.js';

export interface LabelCell {
  judge: string;
  population: string;
  labels: number;
  coverage: number;
  /** Over that of the labels alone. */
  widthRatio: number;
}

type Random = () => number;
/** A score from 0 to 1, in so many steps, given people's. */
type Judge = (people: number, steps: number, random: Random) => number;

const UNITS = 1000;
const USELESS = 'Useless';

const guess = (steps: number, random: Random) => Math.floor(random() * (steps + 1)) / steps;
const rightAt =
  (rate: number): Judge =>
  (people, steps, random) =>
    random() < rate ? people : guess(steps, random);

const JUDGES: Record<string, Judge> = {
  [USELESS]: rightAt(0),
  'Guesses half the time': rightAt(0.5),
  'Guesses one time in five': rightAt(0.8),
  'Gives full marks one time in three': (people, _, random) => (random() < 1 / 3 ? 1 : people),
  'Guesses one time in twenty': rightAt(0.95),
  Perfect: rightAt(1),
};

interface Population {
  name: string;
  truth: number;
  bounds: Bounds;
  draw(judge: Judge, random: Random): { judge: number; people: number };
}

const scoreOf = (rate: number, steps: number, random: Random) =>
  average(Array.from({ length: steps }, () => Number(random() < rate)));

function solo(rate: number, steps: number, clusterSize = 1): Population {
  return {
    name: `${steps === 1 ? 'pass rate' : 'five-point score'} ${rate}, in units of ${clusterSize}`,
    truth: rate,
    bounds: { min: 0, max: 1 },
    draw(judge, random) {
      const scores = Array.from({ length: clusterSize }, () => scoreOf(rate, steps, random));
      return { people: average(scores), judge: average(scores.map((score) => judge(score, steps, random))) };
    },
  };
}

function paired(wins: number, losses: number): Population {
  return {
    name: `wins ${wins}, losses ${losses}`,
    truth: wins - losses,
    bounds: { min: -1, max: 1 },
    draw(judge, random) {
      const [lot, tied] = [random(), Number(random() < 0.7)];
      const [own, base] = lot < wins ? [1, 0] : lot < wins + losses ? [0, 1] : [tied, tied];
      return { people: own - base, judge: judge(own, 1, random) - judge(base, 1, random) };
    },
  };
}

const POPULATIONS = [
  ...[0.5, 0.7, 0.9, 0.97].map((rate) => solo(rate, 1)),
  ...[0.5, 0.85].map((rate) => solo(rate, 4)),
  solo(0.8, 1, 3),
  paired(0.15, 0.15),
  paired(0.25, 0.1),
  paired(0.05, 0.01),
];

export function simulateLabels(counts: readonly number[], runs: number): LabelCell[] {
  return Object.entries(JUDGES).flatMap(([name, judge]) =>
    POPULATIONS.flatMap(({ name: population, truth, bounds, draw }) => {
      const random = createRandom(`${name}/${population}`);
      const options = { level: 0.95, bounds };
      const totals = counts.map((labels) => ({ labels, covered: 0, width: 0, plainWidth: 0 }));
      for (let run = 0; run < runs; run++) {
        const units = Array.from({ length: UNITS }, () => draw(judge, random));
        const judged = Float64Array.from(units.map((unit) => unit.judge));
        for (const total of totals) {
          const labelled = units.slice(0, total.labels);
          const found = correctedInterval(judged, labelled, options);
          total.covered += Number('lower' in found && found.lower <= truth && truth <= found.upper);
          total.width += widthOf(found);
          total.plainWidth += widthOf(
            meanInterval({ values: Float64Array.from(labelled.map(({ people }) => people)) }, options),
          );
        }
      }
      return totals.map(({ labels, covered, width, plainWidth }) => ({
        judge: name,
        population,
        labels,
        coverage: covered / runs,
        widthRatio: width / plainWidth,
      }));
    }),
  );
}

const widthOf = (found: Estimate) => ('lower' in found ? found.upper - found.lower : Infinity);

export const labelRows = (cells: LabelCell[]): [judge: string, cells: LabelCell[]][] =>
  Object.keys(JUDGES).map((name) => [name, cells.filter(({ judge }) => judge === name)]);

export function labelMisses(cells: LabelCell[]): string[] {
  const ofCells = cells.flatMap(({ judge, population, labels, coverage, widthRatio }) => {
    const name = `${judge}, ${population}, ${labels} labels`;
    if (coverage < 0.92) return `${name}: covers ${percent(coverage)}%, under 92%`;
    return judge === USELESS && widthRatio > 1.05
      ? `${name}: ${widthRatio.toFixed(3)} times as wide as the labels alone`
      : [];
  });
  const ofRows = labelRows(cells)
    .filter(([, own]) => average(own.map(({ coverage }) => coverage)) < 0.94)
    .map(([judge]) => `${judge}: covers under 94% on average`);
  return [...ofCells, ...ofRows];
}
