import { meanInterval } from '../../orchestrator/core/statistics/adjusted-t.js';
import { createAnytimeTest, shareLevel } from '../../orchestrator/core/statistics/anytime.js';
import { quantile } from '../../orchestrator/core/statistics/quantile.js';
import { createRandom, shuffle } from '../../orchestrator/core/statistics/random.js';

export const SAMPLES = 1319;

/** How a comparison over `SAMPLES` pairs ends, with and without sequential stopping. */
export interface Stopping {
  scenario: string;
  /** Whether the systems are equal, so that any verdict is false. */
  equal: boolean;
  /** The share of runs that end in PROGRESS or REGRESSION. */
  decided: number;
  decidedAtFixedSize: number;
  /** The pairs used, counting all of them where a run stays undecided. */
  medianPairs: number;
  meanPairs: number;
}

interface Scenario {
  scenario: string;
  equal: boolean;
  /** The width of the metric's scale. */
  width: number;
  /** Treatment minus control for each pair, in the order counted. */
  draw(random: () => number): number[];
}

function drawn(scenario: string, equal: boolean, width: number, at: (rank: number) => number): Scenario {
  return { scenario, equal, width, draw: (random) => Array.from({ length: SAMPLES }, () => at(random())) };
}

function winsAndLosses(wins: number, losses: number): Scenario {
  return drawn(`wins ${wins}%, loses ${losses}%`, wins === losses, 1, (rank) =>
    rank < wins / 100 ? 1 : -(rank < (wins + losses) / 100),
  );
}

// The counts of OpenAI's published GSM8K solutions: 175b_verification alone solves 360 of the 1,319
// problems, and 175b_finetuning alone 76.
export const GSM8K: Scenario = {
  scenario: 'GSM8K pair',
  equal: false,
  width: 1,
  draw(random) {
    const differences = Array<number>(SAMPLES).fill(0).fill(1, 0, 360).fill(-1, 360, 436);
    shuffle(differences, random);
    return differences;
  },
};

export const FOUR_POINTS = winsAndLosses(17, 13);

const SCENARIOS = [
  winsAndLosses(2, 2),
  winsAndLosses(15, 15),
  winsAndLosses(25, 25),
  drawn('1 to 5: +1 on 80%, -4 on 20%', true, 4, (rank) => (rank < 0.8 ? 1 : -4)),
  GSM8K,
  winsAndLosses(20, 10),
  winsAndLosses(18, 12),
  FOUR_POINTS,
  winsAndLosses(16, 14),
];

export function simulateStopping(runs: number): Stopping[] {
  return SCENARIOS.map(({ scenario, equal, width, draw }) => {
    const random = createRandom(scenario);
    const options = { level: 0.95, bounds: { min: -width, max: width } };
    const { early, final } = shareLevel(options.level);
    const pairs = new Float64Array(runs);
    let decided = 0;
    let decidedAtFixedSize = 0;
    for (let run = 0; run < runs; run++) {
      const values = Float64Array.from(draw(random));
      const test = createAnytimeTest(0, { ...options, level: early });
      const stop = values.findIndex((value) => {
        test.add(value);
        return test.above || test.below;
      });
      pairs[run] = stop < 0 ? SAMPLES : stop + 1;
      const excludesZero = (level: number) => {
        const fixed = meanInterval({ values }, { ...options, level });
        return 'lower' in fixed && (fixed.lower > 0 || fixed.upper < 0);
      };
      decided += +(pairs[run] !== SAMPLES || excludesZero(final));
      decidedAtFixedSize += +excludesZero(options.level);
    }
    return {
      scenario,
      equal,
      decided: decided / runs,
      decidedAtFixedSize: decidedAtFixedSize / runs,
      medianPairs: quantile(pairs.sort(), 0.5),
      meanPairs: pairs.reduce((sum, count) => sum + count) / runs,
    };
  });
}
