import { leadOf } from '../../orchestrator/core/analysis/lead.js';
import { meanInterval } from '../../orchestrator/core/statistics/adjusted-t.js';
import { shareLevel } from '../../orchestrator/core/statistics/anytime.js';
import { quantile } from '../../orchestrator/core/statistics/quantile.js';
import { pairLevel, RACE_SHARE, Race } from '../../orchestrator/core/statistics/race.js';
import { createRandom } from '../../orchestrator/core/statistics/random.js';
import { SAMPLES } from './stopping.js';

/** How the choice of the best variant over `SAMPLES` samples ends. */
export interface RaceResult {
  scenario: string;
  /** Shares of the runs. Where the best are equal and there is no margin, any winner counts as wrong. */
  named: number;
  wrong: number;
  /** With the most that can run ahead. */
  medianCalls: number;
  plannedCalls: number;
}

const close = (count: number) => [0.51, ...Array<number>(count - 1).fill(0.5)];
export const FOUR_SYSTEMS = '22, 39, 35 and 56%';
const SCENARIOS: [scenario: string, rates: number[], margin: number][] = [
  [FOUR_SYSTEMS, [0.22, 0.39, 0.35, 0.56], 0],
  ['22, 39 and 35%', [0.22, 0.39, 0.35], 0],
  ['22, 39 and 35%, margin 5', [0.22, 0.39, 0.35], 0.05],
  ...[3, 6, 12].flatMap((count): typeof SCENARIOS => [
    [`${count} equal`, Array<number>(count).fill(0.5), 0],
    [`${count}, one a point ahead`, close(count), 0],
    [`${count}, one 5.1 points ahead, margin 5`, close(count).with(0, 0.551), 0.05],
  ]),
];

export function simulateRaces(runs: number): RaceResult[] {
  return SCENARIOS.map(([scenario, rates, margin]) => {
    const random = createRandom(scenario);
    const best = Math.max(...rates);
    const isTied = rates.filter((rate) => rate === best).length > 1;
    const calls = new Float64Array(runs);
    let [named, wrong] = [0, 0];
    for (let run = 0; run < runs; run++) {
      const outcome = runRace(rates, margin, random);
      calls[run] = outcome.calls;
      if (outcome.winner === undefined) continue;
      named++;
      wrong += +(isTied || (rates[outcome.winner] ?? 0) < best - margin);
    }
    return {
      scenario,
      named: named / runs,
      wrong: wrong / runs,
      medianCalls: quantile(calls.sort(), 0.5),
      plannedCalls: rates.length * SAMPLES,
    };
  });
}

/** On half of the samples the variants share their draw, as systems find the same questions hard. */
function runRace(rates: number[], margin: number, random: () => number): { winner?: number; calls: number } {
  const race = new Race(rates.length, { errorRate: 0.05 * RACE_SHARE, margin, width: 1 });
  const rows: number[][] = [];
  const called = rates.map(() => 0);
  while (rows.length < SAMPLES && race.winner === undefined) {
    const reach = Math.min(SAMPLES, Math.ceil(rows.length + leadOf(rows.length, race.contenders.size)));
    for (const variant of race.contenders) called[variant] = reach;
    const shared = random() < 0.5 ? random() : undefined;
    const row = rates.map((rate) => +((shared ?? random()) < rate));
    rows.push(row);
    race.add((variant, rival) => (row[variant] ?? 0) - (row[rival] ?? 0));
  }
  return {
    winner: race.winner ?? finalWinner(rows, [...race.contenders], margin),
    calls: called.reduce((a, b) => a + b),
  };
}

function finalWinner(rows: number[][], left: number[], margin: number): number | undefined {
  const total = (variant: number) => rows.reduce((sum, row) => sum + (row[variant] ?? 0), 0);
  const [leader = 0, ...rivals] = left.sort((a, b) => total(b) - total(a));
  const level = shareLevel(pairLevel(0.05 * (1 - RACE_SHARE), rows[0]?.length ?? 0)).final;
  const isAhead = (rival: number) => {
    const values = Float64Array.from(rows, (row) => (row[leader] ?? 0) - (row[rival] ?? 0));
    const interval = meanInterval({ values }, { level, bounds: { min: -1, max: 1 } });
    return 'lower' in interval && interval.lower > -margin;
  };
  return rivals.every(isAhead) ? leader : undefined;
}
