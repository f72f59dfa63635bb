import { describe, expect, test } from 'vitest';
import { evaluate, reanalyze } from '../orchestrator/apps/library/core.entry.js';
import { createRandom } from '../orchestrator/core/statistics/random.js';

const FAILS = 'fails';
const analysisId = 'score:new-vs-old';
const RATING = { valueType: 'numeric', scale: { min: 1, max: 5 } };
const UNBOUNDED = { valueType: 'numeric' };

/** Samples from rows of `[count, the old system's score, the new one's]`. A list gives each trial's score. */
const samplesOf = (rows) =>
  rows
    .flatMap(([count, old, fresh]) => Array(count).fill({ old, new: fresh }))
    .map((input, index) => ({ sampleId: `s${index}`, input: { ...input, cluster: Math.floor(index / 20) } }));

// The counts of the two systems in OpenAI's published GSM8K solutions, sorted as no fair order would be.
const GSM8K = [
  [76, true, false],
  [382, true, true],
  [501, false, false],
  [360, false, true],
];

function declare(rows, { metric = { valueType: 'boolean' }, decision = {}, before, ...rest } = {}) {
  const calls = { count: 0 };
  const identity = { version: '1', capabilities: { maxInFlight: 64 } };
  const executor = {
    registryId: 'executor:scripted',
    ...identity,
    async execute({ input, variantId, trialIndex }) {
      calls.count++;
      await before?.(input[variantId]);
      const output = Array.isArray(input[variantId]) ? input[variantId][trialIndex] : input[variantId];
      return output === FAILS ? { failure: { code: 'crashed' } } : { output };
    },
  };
  const implementation = {
    registryId: 'evaluator:echo',
    ...identity,
    metrics: [{ metricId: 'score', direction: 'higher-is-better', ...metric }],
    bindings: [{ bindingId: 'output', sourceKind: 'output', pointer: '' }],
    evaluate: ({ bindings: { output } }) => ({
      results: [
        { metricId: 'score', ...(output === 'n/a' ? { resultKind: 'not-applicable' } : { value: output }) },
      ],
    }),
  };
  const declaration = {
    dataset: { datasetId: 'scripted', samples: samplesOf(rows) },
    variants: ['old', 'new'].map((variantId) => ({ variantId, execution: { executor } })),
    evaluators: [{ evaluatorKind: 'custom', evaluatorId: 'echo', implementation }],
    decision: { decisionKind: 'analysis', analysisId, ...decision },
    ...rest,
    // A row only scripts its outcome, and stands for a question of its own.
    experiment: { repeatedRows: 'independent', ...rest.experiment },
  };
  return { declaration, calls };
}

async function run(rows, options?) {
  const { declaration, calls } = declare(rows, options);
  const result = await evaluate(declaration);
  return {
    result,
    decision: result.decision,
    analysis: result.analysisResults[analysisId],
    calls: calls.count,
  };
}

const decided = (verdict) => ({ decisionStatus: 'decided', verdict });
const undecided = (reasonCode) => ({
  decisionStatus: 'not-decided',
  reasonCodes: expect.arrayContaining([reasonCode]),
});
const OVERLAPS = undecided('interval-overlaps-decision-boundary');
const MISSING = undecided('decision-missing-data');

describe.each(['fixed', 'sequential'])('with %s stopping', (stopping) => {
  test('ten identical pairs do not pass a tight margin, and a thousand do', async () => {
    const decision = { stopping, equivalence: 0.02 };
    expect((await run([[10, true, true]], { decision })).decision).toMatchObject(OVERLAPS);
    expect((await run([[1000, true, true]], { decision })).decision).toMatchObject({
      ...decided('NOISE'),
      reasonCodes: ['interval-within-equivalence-margin'],
    });
  });

  test('failing instead of answering wrongly earns no PROGRESS', async () => {
    const rows = [
      [50, true, true],
      [50, false, true],
      [50, true, FAILS],
      [50, false, FAILS],
    ];
    const { decision, analysis } = await run(rows, { decision: { stopping } });
    expect(analysis.lower).toBeGreaterThan(0);
    expect(decision).toMatchObject(MISSING);
  });

  test('nor does failing on only the trials that would be wrong', async () => {
    const rows = [[100, [true, false], [true, FAILS]]];
    const { decision } = await run(rows, { decision: { stopping }, experiment: { trials: 2 } });
    expect(decision).toMatchObject(MISSING);
  });

  test("nor do the control's failures", async () => {
    const rows = [
      [100, true, true],
      [100, FAILS, true],
    ];
    expect((await run(rows, { decision: { stopping } })).decision.decisionStatus).toBe('not-decided');
  });

  test('one failed call among 1,319 does not block the GSM8K verdict', async () => {
    const rows = [...GSM8K.slice(0, 3), [359, false, true], [1, false, FAILS]];
    expect((await run(rows, { decision: { stopping } })).decision).toMatchObject(decided('PROGRESS'));
  });

  test.each([
    ['higher-is-better', 'PROGRESS'],
    ['lower-is-better', 'REGRESSION'],
  ])('a rise in a %s rating is %s', async (direction, verdict) => {
    const { decision, analysis } = await run([[100, 2, 4]], {
      metric: { ...RATING, direction },
      decision: { stopping },
    });
    expect(analysis.estimate).toBe(2);
    expect(decision).toMatchObject(decided(verdict));
  });

  test('trials and clusters never add to n', async () => {
    const decision = { stopping };
    const repeated = await run([[2, false, true]], { decision, experiment: { trials: 50 } });
    const sampling = { samplingKind: 'paired', clusterKey: '/input/cluster' };
    const clustered = await run([[40, false, true]], { decision, experiment: { sampling } });
    for (const { analysis, decision } of [repeated, clustered]) {
      expect(analysis.unitCount).toBe(2);
      expect(decision).toMatchObject(OVERLAPS);
    }
  });
});

describe('a fixed run', () => {
  test('gives the GSM8K interval that statsmodels does', async () => {
    expect((await run(GSM8K)).analysis).toMatchObject({
      estimate: expect.closeTo(284 / 1319, 12),
      lower: expect.closeTo(0.1861596, 6),
      upper: expect.closeTo(0.2438435, 6),
      unitCount: 1319,
    });
  });

  test('refuses to decide on an unbounded mean', async () => {
    await expect(run([[50, 1, 2]], { metric: UNBOUNDED })).rejects.toThrow('has no bounds');
  });

  test('gives no verdict on a degenerate bootstrap', async () => {
    const confidence = { method: 'percentile-bootstrap' };
    const analyses = [
      {
        analysisKind: 'comparison-interval',
        analysisId,
        metricId: 'score',
        treatmentVariantId: 'new',
        confidence,
      },
    ];
    const { decision } = await run([[10, true, true]], { analyses, decision: { equivalence: 0.02 } });
    expect(decision).toMatchObject(undecided('analysis-degenerate-bootstrap'));
  });

  test('says how many more samples would decide it', async () => {
    const rows = (copies) => [
      [6 * copies, false, true],
      [4 * copies, true, false],
      [30 * copies, true, true],
    ];
    const copies = 1 + (await run(rows(1))).decision.additionalUnitsNeeded / 40;
    expect((await run(rows(Math.ceil(copies * 1.1)))).decision).toMatchObject(decided('PROGRESS'));
    expect((await run(rows(Math.floor(copies * 0.7)))).decision).toMatchObject(OVERLAPS);
  });
});

describe('sequential stopping', () => {
  const sequential = { decision: { stopping: 'sequential' } };

  test('decides the GSM8K pair whatever the seed, typically with under a tenth of the calls', async () => {
    const counts = [];
    for (let seed = 0; seed < 11; seed++) {
      const { decision, analysis, calls } = await run(GSM8K, {
        ...sequential,
        experiment: { seed: `seed ${seed}` },
      });
      expect(decision).toMatchObject(decided('PROGRESS'));
      expect(analysis).toMatchObject({ method: 'anytime-valid', coverage: { notStarted: 0 } });
      counts.push(calls);
    }
    expect(counts.sort((a, b) => a - b)[5]).toBeLessThan((2 * 1319) / 10);
  });

  test('gives equal systems a false verdict in at most 5% of runs', async () => {
    const random = createRandom('equal systems');
    let wrong = 0;
    for (let index = 0; index < 100; index++) {
      const rows = Array.from({ length: 100 }, () => [1, random() < 0.5, random() < 0.5]);
      const { result, decision } = await run(rows, sequential);
      expect(result.status).toBe('completed');
      wrong += +(decision.decisionStatus === 'decided');
    }
    expect(wrong).toBeLessThanOrEqual(5);
  });

  test('counts in the sealed order, even when the wins arrive first', async () => {
    const before = async (score) => {
      for (let tick = 0; tick < (score ? 0 : 5); tick++) await new Promise(setImmediate);
    };
    expect((await run(GSM8K, { ...sequential, before })).analysis).toEqual(
      (await run(GSM8K, sequential)).analysis,
    );
  });

  test('leaves the final test only its share of the error rate, also on reuse', async () => {
    const rows = [
      [27, false, true],
      [14, true, false],
      [159, true, true],
    ];
    expect((await run(rows)).decision).toMatchObject(decided('PROGRESS'));
    const { result, decision } = await run(rows, sequential);
    expect(decision).toMatchObject(OVERLAPS);
    const again = await reanalyze(declare(rows).declaration, result);
    expect(again.decision).toMatchObject(OVERLAPS);
  });
});
