import { describe, expect, test } from 'vitest';
import { declarationOf, executorOf, samplesOf, scoring } from '../../../test/support/declarations.js';
import { evaluate } from '../../apps/library/core.entry.js';

const run = (...args) => evaluate(declarationOf(...args));
const unit = { scale: { min: 0, max: 1 } };
const difference = (result, metricId = 'correct') => result.analysisResults[`${metricId}:new-vs-old`];
const withSamples = (count, fields, dataset = {}) => ({
  datasetId: 'd',
  ...dataset,
  samples: samplesOf(count).map((sample) => ({ ...sample, ...fields(sample.input) })),
});

test('trials and clusters never add to n', async () => {
  expect(difference(await run(20, { experiment: { trials: 5 } }))).toMatchObject({
    ...difference(await run(20)),
    coverage: { planned: 200 },
  });
  const dataset = withSamples(100, (input) => ({ executionContext: { page: input % 10 } }));
  const clustered = await run(0, {
    dataset,
    experiment: { sampling: { samplingKind: 'paired', clusterKey: '/executionContext/page' } },
  });
  expect(difference(clustered)).toMatchObject({ ...difference(await run(10)), coverage: { planned: 200 } });
});

describe('in a cluster', () => {
  const clustered = (score, trials) =>
    run(0, {
      ...scoring(score, unit),
      dataset: withSamples(20, (input) => ({ executionContext: { page: input >> 1 } })),
      experiment: { trials, sampling: { samplingKind: 'paired', clusterKey: '/executionContext/page' } },
    });
  const down = { failure: { code: 'down' } };

  test('a pair that lacks one side is left out', async () => {
    const result = await clustered(({ bindings: { input }, variantId }) =>
      input % 2 ? 1 : variantId === 'new' ? down : 0,
    );
    expect(difference(result, 'score')).toMatchObject({ estimate: 0, unitCount: 10 });
    expect(difference(result, 'score').worstCase.upper).toBeGreaterThan(0.5);
  });

  test("a variant's mean weighs clusters as its interval does", async () => {
    const result = await run(0, {
      ...scoring(({ bindings: { input } }) => Number(input < 6), unit),
      dataset: withSamples(10, (input) => ({ executionContext: { page: Math.max(input, 5) } })),
      experiment: { sampling: { samplingKind: 'paired', clusterKey: '/executionContext/page' } },
    });
    expect(result.analysisResults['score:new'].estimate).toBe(0.2);
    expect(result.report.variants[1].metrics.score.mean).toBe(0.2);
  });

  test('samples weigh the same, however many of their trials were scored', async () => {
    const result = await clustered(
      ({ bindings: { input }, trialIndex }) => (input % 2 ? 1 : trialIndex ? down : 0),
      3,
    );
    expect(result.analysisResults['score:new'].estimate).toBe(0.5);
  });
});

test('an independent design sends each sample to one variant, by weight within each stratum', async () => {
  const executor = executorOf();
  const allocations = [
    { variantId: 'old', weight: 3 },
    { variantId: 'new', weight: 1 },
  ];
  const dataset = withSamples(400, (input) => ({ executionContext: input % 10 }));
  const result = await run(
    0,
    {
      dataset,
      experiment: { sampling: { samplingKind: 'independent', allocations, stratumKey: '/executionContext' } },
    },
    executor,
  );
  expect(new Set(executor.calls.map(({ sampleId }) => sampleId)).size).toBe(400);
  expect(result.report.variants.map(({ coverage }) => coverage.planned)).toEqual([300, 100]);
  expect([difference(result).estimate, result.decision.verdict]).toEqual([expect.closeTo(0.5), 'PROGRESS']);
});

test('a cohort filters an analysis, and breaks the scores down', async () => {
  const analysisCohorts = ['easy', 'hard'].map((cohortId) => ({
    cohortId,
    cohortSetId: 'level',
    cohortSetKind: 'partition',
  }));
  const dataset = withSamples(
    20,
    (input) => ({ analysis: { memberships: [{ cohortId: input % 10 < 5 ? 'easy' : 'hard' }] } }),
    { analysisCohorts },
  );
  const analyses = [
    {
      analysisKind: 'summary',
      analysisId: 'easy',
      variantId: 'old',
      metricId: 'correct',
      statistic: 'rate',
      cohortFilter: { excludeCohortIds: ['hard'] },
    },
  ];
  const { analysisResults, report } = await run(0, { dataset, analyses, decision: undefined });
  expect(analysisResults.easy).toMatchObject({ estimate: 0.6, unitCount: 10 });
  expect(report.variants[1].metrics.correct.cohorts).toEqual({
    easy: { mean: 1, sampleCount: 10 },
    hard: { mean: 0.6, sampleCount: 10 },
  });
});

describe('two metrics', () => {
  const { evaluators } = scoring(
    ({ variantId, bindings }) => (variantId === 'new' ? 4 : 8) + (bindings.input % 2),
    { direction: 'lower-is-better', scale: { min: 0, max: 10 } },
  );
  const both = (analyses, decision) =>
    run(100, { evaluators: [{ evaluatorKind: 'exact-match' }, ...evaluators], analyses, decision });

  test('lower is better where the metric says so, and the sign is not flipped', async () => {
    const result = await both(undefined, { decisionKind: 'analysis', analysisId: 'score:new-vs-old' });
    expect([difference(result, 'score').estimate, result.decision.verdict]).toEqual([-4, 'PROGRESS']);
  });

  test('a composite weighs utilities, and a quantile interpolates', async () => {
    const components = [
      { metricId: 'correct', weight: 0.75 },
      { metricId: 'score', weight: 0.25 },
    ];
    const { analysisResults } = await both([
      {
        analysisKind: 'composite-quality-interval',
        analysisId: 'level',
        compositeMetricId: 'c',
        components,
        variantId: 'new',
      },
      {
        analysisKind: 'composite-comparison-interval',
        analysisId: 'gain',
        compositeMetricId: 'c',
        components,
        treatmentVariantId: 'new',
        confidence: { method: 'percentile-bootstrap' },
      },
      {
        analysisKind: 'summary',
        analysisId: 'median',
        variantId: 'new',
        metricId: 'score',
        statistic: 'quantile',
        probability: 0.5,
      },
    ]);
    expect(['level', 'gain', 'median'].map((id) => analysisResults[id].estimate)).toEqual([
      expect.closeTo(0.75 * 0.8 + 0.25 * 0.55),
      expect.closeTo(0.75 * 0.5 + 0.25 * 0.4),
      4.5,
    ]);
  });

  test.each([
    [0.2, 'RELEASE'],
    [0.45, undefined],
    [0.9, 'BLOCK'],
  ])('a family that needs a gain of %f gives %s', async (minimumEffect, verdict) => {
    const members = ['correct', 'score'].map((metricId) => ({
      analysisId: metricId,
      treatmentVariantId: 'new',
      metricId,
    }));
    const criteria = [
      { analysisId: 'correct', minimumEffect },
      { analysisId: 'score', maximumEffect: 0 },
    ];
    const result = await both([{ analysisKind: 'comparison-family', analysisId: 'all', members }], {
      decisionKind: 'comparison-family',
      analysisId: 'all',
      criteria,
    });
    expect([result.decision.verdict, result.analysisResults.correct.confidenceLevel]).toEqual([
      verdict,
      0.975,
    ]);
  });
});

test.each([Number.NaN, Infinity, 1.5, '1'])('a score of %s is invalid, and never averaged', async (bad) => {
  const result = await run(
    10,
    scoring(({ bindings }) => (bindings.input ? 1 : bad), unit),
  );
  expect(result.analysisResults['score:new']).toMatchObject({
    estimate: 1,
    unitCount: 9,
    coverage: { invalid: 1 },
  });
});

describe('no verdict', () => {
  const noisyGain = ({ variantId, bindings }) => (variantId === 'new' ? 10 + (bindings.input % 3) : 0);
  const exemptWhenWrong = ({ variantId, trialIndex }) =>
    trialIndex === 0 ? 1 : variantId === 'old' ? 0 : { resultKind: 'not-applicable' };

  test('when only the treatment is exempt from its bad trials', async () => {
    const { decision } = await run(100, { ...scoring(exemptWhenWrong, unit), experiment: { trials: 2 } });
    expect(decision).toMatchObject({ decisionStatus: 'not-decided', reasonCodes: ['decision-missing-data'] });
  });

  test.each([
    [
      'it lacks one reading',
      (call) => (call.sampleId === 's0' ? { failure: { code: 'down' } } : noisyGain(call)),
      'completed',
    ],
    [
      'its difference is rounding dust',
      ({ variantId, trialIndex }) => (variantId === 'new' ? [0.1, 0.2, -0.3][trialIndex] : 0),
      'inconclusive',
    ],
    ['its scores overflow', ({ variantId }) => (variantId === 'new' ? 1e308 : -1e308), 'inconclusive'],
  ])('nor any claim on an unbounded metric when %s', async (_, score, analysisStatus) => {
    const { analysisResults } = await run(100, { ...scoring(score), experiment: { trials: 3 } });
    expect(analysisResults['score:new-vs-old'].analysisStatus).toBe(analysisStatus);
    expect(analysisResults['score:new-vs-old'].worstCase).toBeUndefined();
  });

  test('when two systems are the same only in never being right', async () => {
    const decision = { decisionKind: 'analysis', analysisId: 'correct:new-vs-old', equivalence: 0.1 };
    const result = await run(
      100,
      { decision },
      executorOf(() => ({ output: 'Yes.' })),
    );
    expect(result.decision).toMatchObject({
      decisionStatus: 'not-decided',
      reasonCodes: ['decision-nothing-passed'],
    });
  });

  test('when complete evidence is asked for and one call failed', async () => {
    const decision = {
      decisionKind: 'analysis',
      analysisId: 'correct:new-vs-old',
      minimumEvidenceStatus: 'complete',
    };
    const executor = executorOf(({ input }) => (input ? undefined : { failure: { code: 'down' } }));
    expect((await run(100, { decision }, executor)).decision.reasonCodes).toEqual([
      'decision-evidence-gate-failed',
    ]);
  });
});

test('the samples that an undecided run asks for are enough', async () => {
  const same = (count) =>
    run(
      count,
      { decision: { decisionKind: 'analysis', analysisId: 'correct:new-vs-old', equivalence: 0.02 } },
      executorOf(() => ({ output: 'yes' })),
    );
  const { additionalUnitsNeeded } = (await same(10)).decision;
  expect((await same(10 + additionalUnitsNeeded)).decision.reasonCodes).toEqual([
    'interval-within-equivalence-margin',
  ]);
  expect((await same(Math.floor(additionalUnitsNeeded / 2))).decision.decisionStatus).toBe('not-decided');
});

test('agreement between judges is reported, and a judge that the budget refused is not blamed', async () => {
  const judge = {
    registryId: 'judge:rules',
    version: '1',
    invoke: ({ model, prompt }) => ({
      output: JSON.stringify({
        scores: [
          {
            metricId: 'good',
            score: JSON.parse(prompt).output === 'no' ? 1 : Number(model),
            reason: 'by rule',
          },
        ],
      }),
    }),
  };
  const judges = ['5', '4'].map((model) => ({ memberId: `gives-${model}`, model, judge }));
  const evaluators = [
    {
      evaluatorKind: 'rubric-judge',
      evaluatorId: 'q',
      rubrics: [{ metricId: 'good', criterionId: 'good', prompt: '', rubric: 'Yes is good.' }],
      judges,
    },
  ];
  const starved = await run(1, {
    evaluators,
    decision: undefined,
    policy: { budget: { evaluation: { maxInvocations: 2 } } },
  });
  expect(starved.report.failures.map(({ code }) => code)).toEqual(['budget-exhausted']);
  const { report } = await run(10, { evaluators, decision: undefined });
  expect(report.judgeAgreement).toMatchObject([
    {
      metricId: 'good',
      pairs: 20,
      exactAgreement: 0.45,
      meanAbsoluteDifference: 0.55,
      correlation: expect.closeTo(1),
    },
  ]);
});
