// The Core's own analyses, on tables that are filled from classifiers, samplers and judges whose truth is known.

import { answerQuestion } from '../../orchestrator/core/analysis/analyze.js';
import { meaningOf } from '../../orchestrator/core/analysis/questions.js';
import { Design } from '../../orchestrator/core/plan/design.js';
import { createRandom } from '../../orchestrator/core/statistics/random.js';
import { ScoreTable } from '../../orchestrator/core/table/score-table.js';
import { Tally } from '../../orchestrator/core/table/tally.js';
import { systemRuntime } from '../../orchestrator/platform/runtime/runtime.js';
import type { SealedMetric } from '../../schemas/metric.js';
import type { Plan } from '../../schemas/plan.js';

export interface MetricCell {
  metric: string;
  population: string;
  n: number;
  coverage: number;
}

type Random = () => number;

interface Population {
  name: string;
  trials: number;
  /** Fills one run's table. */
  draw(table: ScoreTable, random: Random): void;
  questions: { metric: string; of: Partial<SealedMetric>; isDifference?: boolean; truth: number }[];
}

const SOURCE = 'source';
const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);

function pick(shares: number[], draw: number): number {
  return Math.max(
    0,
    shares.findIndex((_, at) => draw < sum(shares.slice(0, at + 1))),
  );
}

function fill(table: ScoreTable, coordinate: number, value: number): void {
  table.metrics.get(SOURCE)?.set(coordinate, { status: 'observed' }, value);
}

/** A mistake names any other class, in proportion to how common it is. The two variants share `tied` of their draws. */
function classifiers(shares: number[], recalls: [number[], number[]], tied: number): Population {
  const answers = recalls.map((own) =>
    own.map((recall, expected) =>
      shares.map((share, answer) =>
        answer === expected ? recall : ((1 - recall) * share) / (1 - (shares[expected] ?? 0)),
      ),
    ),
  );
  const truthsOf = (variant: number) => {
    const cell = (expected: number, answer: number) =>
      (shares[expected] ?? 0) * (answers[variant]?.[expected]?.[answer] ?? 0);
    const named = (answer: number) => sum(shares.map((_, expected) => cell(expected, answer)));
    const f1s = shares.map((share, at) => (2 * cell(at, at)) / (share + named(at)));
    const rare = shares.length - 1;
    return [f1s[rare] ?? 0, sum(f1s) / f1s.length];
  };
  const [before, after] = [truthsOf(0), truthsOf(1)];
  return {
    name: `classes ${shares.join(' ')}, recalls ${recalls.map((own) => own.join(' ')).join(' and ')}, ${tied} tied`,
    trials: 1,
    draw(table, random) {
      const { sampleCount, coordinateCount } = table.design;
      let golds: number[] = [];
      // A class without a sample is not known to be one.
      while (new Set(golds).size < shares.length)
        golds = Array.from({ length: sampleCount }, () => pick(shares, random()));
      const tally = new Tally(coordinateCount, 2);
      table.tallies.set(SOURCE, tally);
      for (const [sample, expected] of golds.entries()) {
        const shared = random() < tied ? random() : undefined;
        for (const [variant, own] of answers.entries()) {
          const answer = pick(own[expected] ?? [], shared ?? random());
          tally.set(2 * sample + variant, [expected, answer]);
          fill(table, 2 * sample + variant, Number(answer === expected));
        }
      }
    },
    questions: ['F1 of the rarest class', 'Macro F1'].flatMap((metric, at) => {
      const of = {
        ratio: {
          sourceMetricId: SOURCE,
          statistic: 'f1',
          classIndex: at === 0 ? shares.length - 1 : undefined,
        },
      } as const;
      const [was, is] = [before[at] ?? 0, after[at] ?? 0];
      return [
        { metric, of, truth: is },
        { metric: `${metric}, difference`, of, isDifference: true, truth: is - was },
      ];
    }),
  };
}

/** Each problem has one of these chances of a pass, and the second variant's is `gain` higher. */
function samplers(chances: number[], gain: number): Population {
  const chanceOf = (chance: number, variant: number) => Math.min(1, chance + variant * gain);
  const truthOf = (variant: number, isAny: boolean) =>
    sum(
      chances.map((chance) =>
        isAny ? 1 - (1 - chanceOf(chance, variant)) ** 3 : chanceOf(chance, variant) ** 3,
      ),
    ) / chances.length;
  return {
    name: `chances ${chances.join(' ')}, gain ${gain}`,
    trials: 5,
    draw(table, random) {
      const own = Array.from(
        { length: table.design.sampleCount },
        () => chances[Math.floor(random() * chances.length)] ?? 0,
      );
      table.design.forEachTrial((coordinate) => {
        const { sample, variant } = table.design.locate(coordinate);
        fill(table, coordinate, Number(random() < chanceOf(own[sample] ?? 0, variant)));
      });
    },
    questions: (['pass-at-k', 'pass-all-k'] as const).flatMap((reducerKind) => {
      const [of, isAny] = [{ reducer: { reducerKind, k: 3 } }, reducerKind === 'pass-at-k'];
      return [
        { metric: reducerKind, of, truth: truthOf(1, isAny) },
        {
          metric: `${reducerKind}, difference`,
          of,
          isDifference: true,
          truth: truthOf(1, isAny) - truthOf(0, isAny),
        },
      ];
    }),
  };
}

/** The shares of -1, -0.5, 0, 0.5 and 1. */
function judge(shares: number[]): Population {
  const leadOf = (at: number) => at / 2 - 1;
  return {
    name: `leads ${shares.join(' ')}`,
    trials: 1,
    draw: (table, random) =>
      table.design.forEachTrial((at) => fill(table, at, at % 2 ? leadOf(pick(shares, random())) : 0)),
    questions: [
      {
        metric: 'Wins minus losses',
        of: { pairwise: true, scale: { min: -1, max: 1 } },
        isDifference: true,
        truth: sum(shares.map((share, at) => share * leadOf(at))),
      },
    ],
  };
}

const CLASSIFIERS: [shares: number[], before: number[], after: number[]][] = [
  [
    [0.5, 0.5],
    [0.7, 0.7],
    [0.8, 0.8],
  ],
  [
    [0.5, 0.5],
    [0.97, 0.97],
    [0.97, 0.97],
  ],
  [
    [0.9, 0.1],
    [0.95, 0.55],
    [0.9, 0.8],
  ],
  [
    [0.95, 0.05],
    [0.99, 0.2],
    [0.99, 0.2],
  ],
  [
    [0.6, 0.3, 0.1],
    [0.9, 0.8, 0.55],
    [0.9, 0.85, 0.3],
  ],
  [
    [0.4, 0.25, 0.2, 0.1, 0.05],
    [0.6, 0.5, 0.5, 0.4, 0.3],
    [0.95, 0.9, 0.9, 0.9, 0.8],
  ],
  [
    [0.4, 0.25, 0.2, 0.1, 0.05],
    [0.8, 0.7, 0.7, 0.6, 0.5],
    [0.8, 0.7, 0.7, 0.6, 0.5],
  ],
];
const POPULATIONS = [
  ...CLASSIFIERS.flatMap(([shares, ...recalls]) =>
    [0, 0.9].map((tied) => classifiers(shares, recalls, tied)),
  ),
  samplers([0, 0.2, 0.5, 0.9, 1], 0.1),
  samplers([0, 0, 0, 0.1], 0),
  samplers([0.9, 1, 1], 0.02),
  judge([0.2, 0.1, 0.3, 0.1, 0.3]),
  judge([0.02, 0, 0.9, 0, 0.08]),
  judge([0.05, 0, 0.05, 0, 0.9]),
];

const PLAN = { variants: [{ variantId: 'before' }, { variantId: 'after' }], digests: {} } as Plan;

export async function simulateMetrics(n: number, runs: number): Promise<MetricCell[]> {
  const cells: MetricCell[] = [];
  for (const { name, trials, draw, questions } of POPULATIONS) {
    const random = createRandom(`${name}/${n}`);
    const design = new Design({
      seed: '',
      trials,
      variantCount: 2,
      units: new Uint32Array(n).map((_, at) => at),
    });
    const own = questions.map(({ metric }) => ({ metric, population: name, n, coverage: 0 }));
    for (let run = 0; run < runs; run++) {
      const table = new ScoreTable({ design, sampleIds: [], cohorts: new Map() }, [SOURCE]);
      draw(table, random);
      for (const [at, { of, isDifference, truth }] of questions.entries()) {
        const meaning = meaningOf({
          metricId: SOURCE,
          valueType: 'numeric',
          direction: 'higher-is-better',
          scale: { min: 0, max: 1 },
          ...of,
        });
        const question = {
          ...meaning,
          analysisId: '',
          variant: 1,
          control: isDifference ? 0 : undefined,
          cohortFilter: undefined,
          decides: false,
          level: 0.95,
        };
        const { lower = Infinity, upper = -Infinity } = await answerQuestion(
          question,
          PLAN,
          table,
          systemRuntime,
        );
        const cell = own[at];
        if (cell && lower <= truth + 1e-12 && truth - 1e-12 <= upper) cell.coverage += 1 / runs;
      }
    }
    cells.push(...own);
  }
  return cells;
}
