import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { declarationOf, executorOf, samplesOf, scoring } from '../../../test/support/declarations.js';
import { prepareEvaluation } from '../../apps/library/core.entry.js';

const planOf = async (...args) => (await prepareEvaluation(declarationOf(...args))).plan;
const decision = (fields) => ({
  decision: { decisionKind: 'analysis', analysisId: 'correct:new-vs-old', ...fields },
});

test('every default is filled in, and the work is estimated', async () => {
  const plan = await planOf(10, { experiment: { trials: 5 } });
  expect(plan.experiment).toMatchObject({
    seed: 'evalmesh',
    sampling: { samplingKind: 'paired', seedCoupling: 'uncontrolled' },
  });
  expect(plan.analyses.map(({ analysisId }) => analysisId)).toEqual([
    'correct:old',
    'correct:new',
    'correct:new-vs-old',
  ]);
  expect(plan.policy).toMatchObject({
    execution: { timeoutMs: 300_000, retry: { maxAttempts: 1 } },
    eventDelivery: { writerMode: 'disabled', writerFailureMode: 'ignore' },
  });
  expect(plan.work).toEqual({ units: 10, trials: 100, executorCalls: 100, evaluatorCalls: 0 });
  expect(plan.dataset.annotations).toEqual({ version: '1', contentDigest: plan.digests.datasetDigest });
});

test('a default that is spelled out seals to the same plan', async () => {
  const { experiment, policy, comparisons, analyses, decision: sealed } = await planOf(10);
  expect(await planOf(10, { experiment, policy, comparisons, analyses, decision: sealed })).toEqual(
    await planOf(10),
  );
});

test('seeds are coupled as strongly as the executors allow', async () => {
  const seeded = executorOf(undefined, { capabilities: { seedControl: 'optional' } });
  await (await prepareEvaluation(declarationOf(2, { experiment: { trials: 2 } }, seeded))).run();
  const seeds = seeded.calls.map(
    ({ sampleId, trialIndex, trialSeed }) => `${sampleId} ${trialIndex} ${trialSeed}`,
  );
  expect([new Set(seeds).size, new Set(seeded.calls.map(({ trialSeed }) => trialSeed)).size]).toEqual([4, 4]);
});

const withSamples = (samples) => ({ dataset: { datasetId: 'd', samples } });
const bootstrap = (resamples) => ({
  analyses: [
    {
      analysisKind: 'comparison-interval',
      analysisId: 'correct:new-vs-old',
      treatmentVariantId: 'new',
      metricId: 'correct',
      confidence: { method: 'percentile-bootstrap', resamples },
    },
  ],
});

test.each([
  [{ polcy: {} }, /polcy: unknown field; did you mean "policy"/],
  [{ experiment: { trials: '5' } }, /experiment\.trials: must be of type integer/],
  [withSamples([...samplesOf(2), ...samplesOf(1)]), /samples\[2\]\.sampleId: duplicate sample id "s0"/],
  [withSamples([]), /has no samples/],
  [
    withSamples([{ ...samplesOf(1)[0], controls: { allowedTools: [] } }]),
    /does not declare the capability "toolPolicy"/,
  ],
  [decision({ analysisId: 'correct:new-vs-odl' }), /did you mean "correct:new-vs-old"/],
  [decision({ analysisId: 'correct:new' }), /add the "threshold"/],
  [decision({ threshold: 5 }), /outside -1 to 1/],
  [decision({ equivalence: 5 }), /anything would pass/],
  [
    {
      ...scoring(() => 1, { scale: { min: 0, max: 1 }, quantile: 0.5 }),
      ...decision({ analysisId: 'score:new-vs-old', stopping: 'sequential' }),
    },
    /needs the mean of a bounded metric/,
  ],
  [bootstrap(3), /resamples: must be at least 40/],
  [{ policy: { cache: { execution: 'reuse' } } }, /--from/],
  [{ policy: { evidence: { output: 'digest' } } }, /would discard the output/],
  [
    { policy: { eventDelivery: { writerMode: 'required', writerFailureMode: 'ignore' } } },
    /must be "fail-run"/,
  ],
  [{ policy: { eventDelivery: { writerFailureMode: 'fail-run' } } }, /must be "ignore"/],
  [
    { experiment: { sampling: { samplingKind: 'paired', seedCoupling: 'shared-within-block' } } },
    /neither determinism nor seed control/,
  ],
  [
    { experiment: { sampling: { samplingKind: 'paired', stratumKey: '/executionContext/topic' } } },
    /has nothing at/,
  ],
])('is refused at its place, before any call: %#', async (overrides, message) => {
  await expect(planOf(10, overrides)).rejects.toThrow(message);
});

test("inputs and configs are held to the executor's schemas", async () => {
  const strictAbout = (schemas) => planOf(3, {}, executorOf(undefined, { schemas }));
  await expect(strictAbout({ input: { maximum: 1, type: 'number' } })).rejects.toThrow(
    /samples\[2\]\.input: does not fit/,
  );
  await expect(strictAbout({ output: { type: 'nope' } })).rejects.toThrow(/output schema .* is not valid/);
  await expect(strictAbout({ config: { type: 'string' } })).rejects.toThrow(
    /variants\[0\]\.executor\.config: does not fit/,
  );
});

describe('each field changes the digest of its own stage and of every later one', () => {
  const STAGES = ['execution', 'evaluation', 'analysis', 'decision', 'none'];
  const retry = (maxAttempts, initialDelayMs = 0) => ({
    maxAttempts,
    retryableErrorCodes: ['timeout'],
    backoff: { backoffKind: 'fixed', initialDelayMs },
  });
  const FIELDS = {
    execution: {
      'dataset.datasetId': (n) => `d${n}`,
      'dataset.samples.3.input': (n) => 100 + n,
      'dataset.samples.3.sampleId': (n) => `other${n}`,
      'dataset.samples.3.executionContext': (n) => n,
      'variants.1.execution.config.skill': (n) => 10 + n,
      'variants.1.execution.runtimeContext': (n) => ({ values: n }),
      'variants.1.artifact': (n) => ({ name: 'p', kind: 'prompt', source: 'inline', content: `${n}` }),
      'variants.1.execution.executor.version': (n) => `v${n}`,
      'variants.1.execution.executor.fingerprintFacets': (n) => ({ model: n }),
      'experiment.seed': (n) => `${n}`,
      'experiment.trials': (n) => 1 + n,
      'experiment.sampling': () => ({ samplingKind: 'paired', clusterKey: '/input' }),
      'policy.execution.timeoutMs': (n) => n,
      'policy.execution.retry.maxAttempts': (n) => 2 + n,
      'policy.evidence.trace': () => 'none',
    },
    evaluation: {
      'dataset.samples.3.expected': (n) => n,
      'dataset.samples.3.evaluationContext': (n) => n,
      'evaluators.0.evaluatorId': (n) => `e${n}`,
      'policy.evaluation.timeoutMs': (n) => n,
      'policy.evaluation.retry': (n) => retry(1 + n),
      'policy.evidence.evaluatorEvidence': () => 'none',
    },
    analysis: {
      'dataset.samples.3.analysis': () => ({ memberships: [] }),
      'dataset.analysisCohorts': (n) => [{ cohortId: `${n}`, cohortSetId: 's', cohortSetKind: 'cohort' }],
      comparisons: (n) => [
        {
          comparisonId: `${n}`,
          controlVariantId: 'old',
          treatmentVariantIds: ['new'],
          metricIds: ['correct'],
        },
      ],
      analyses: (n) => [{ ...bootstrap(0).analyses[0], confidence: { level: 0.9 - n / 100 } }],
      'decision.stopping': () => 'sequential',
    },
    decision: {
      'decision.threshold': (n) => n / 100,
      'decision.equivalence': (n) => n / 100,
      'decision.minimumEvidenceStatus': () => 'complete',
    },
    none: {
      contractId: (n) => `${n}`,
      version: (n) => `v${n}`,
      'dataset.version': (n) => `v${n}`,
      'dataset.annotations': (n) => ({ n }),
      'dataset.requires': (n) => ({ env: [`V${n}`] }),
      'dataset.samples.3.annotations': (n) => n,
      'experiment.scheduling': () => ({ schedulingKind: 'sequential' }),
      'policy.execution.maxConcurrency': (n) => 100 + n,
      'policy.execution.maxUnavailableMs': (n) => n,
      'policy.execution.retry.backoff.initialDelayMs': (n) => n,
      'policy.evaluation.maxConcurrency': (n) => 100 + n,
      'policy.budget': (n) => ({ run: { maxInvocations: n } }),
      'policy.failure': () => ({ failureMode: 'fail-fast' }),
      'policy.eventDelivery': () => ({ writerMode: 'required' }),
    },
  };
  const edits = Object.entries(FIELDS).flatMap(([stage, fields]) =>
    Object.entries(fields).map(([path, value]) => ({ stage, path, value })),
  );

  async function check(chosen, n) {
    const fresh = () => declarationOf(5, { policy: { execution: { retry: retry(2) } } });
    const edited = fresh();
    for (const { path, value } of chosen) {
      const keys = path.split('.');
      keys
        .slice(0, -1)
        .reduce((parent, key) => Object.assign(parent, { [key]: parent[key] ?? {} })[key], edited)[
        keys.at(-1)
      ] = value(n);
    }
    const [before, after] = [await prepareEvaluation(fresh()), await prepareEvaluation(edited)];
    const changed = STAGES.filter(
      (stage) => before.plan.digests[`${stage}PlanDigest`] !== after.plan.digests[`${stage}PlanDigest`],
    );
    expect(changed).toEqual(STAGES.slice(Math.min(...chosen.map(({ stage }) => STAGES.indexOf(stage))), -1));
    expect(after.planDigest).not.toBe(before.planDigest);
  }

  test.each(edits)('$path: $stage', (edit) => check([edit], 1));
  test('and so do any several together', () =>
    fc.assert(
      fc.asyncProperty(
        fc.subarray(edits, { minLength: 2, maxLength: 4 }),
        fc.integer({ min: 1, max: 20 }),
        check,
      ),
      { seed: 1 },
    ));
});

describe('a plan is refused past its limit of', () => {
  const executor = executorOf();
  const many = (count, make) => Array.from({ length: count }, (_, at) => make(`n${at}`));
  const variants = (count) => many(count, (variantId) => ({ variantId, execution: { executor } }));
  const withMetrics = (count) => {
    const { evaluators } = scoring(() => 1);
    evaluators[0].metrics = many(count, (metricId) => ({
      metricId,
      valueType: 'boolean',
      direction: 'higher-is-better',
    }));
    return evaluators;
  };
  const comparison = (comparisonId, treatments = 1, metrics = 1) => ({
    comparisonId,
    controlVariantId: 'old',
    treatmentVariantIds: many(treatments, String),
    metricIds: many(metrics, String),
  });
  const members = many(10_001, (analysisId) => ({
    analysisId,
    treatmentVariantId: 'new',
    metricId: 'correct',
  }));

  test.each([
    ['201 variants', { variants: variants(201) }],
    ['201 evaluators', { evaluators: many(201, (metricId) => ({ evaluatorKind: 'exact-match', metricId })) }],
    ['2001 metrics', { evaluators: withMetrics(2001) }],
    ['201 comparisons', { comparisons: many(201, comparison) }],
    ['10100 pairs', { comparisons: [comparison('all', 100, 101)] }],
    ['10001 analyses', { analyses: [{ analysisKind: 'comparison-family', analysisId: 'all', members }] }],
    ['10374 analyses', { variants: variants(200), evaluators: withMetrics(26) }],
    ['120000000 scores', { experiment: { trials: 10_000 }, evaluators: withMetrics(2000) }],
  ])('%s', async (count, overrides) => {
    await expect(planOf(3, { decision: undefined, ...overrides })).rejects.toThrow(`makes ${count}`);
  });

  test('and not within it', async () => {
    const plan = await planOf(3, {
      decision: undefined,
      variants: variants(200),
      evaluators: withMetrics(25),
    });
    expect(plan.analyses).toHaveLength(9975);
  });
});

test.each([
  [
    { modle: 'planted' },
    /config\.modle: does not fit the config schema .*: unknown field; did you mean "model"\?$/,
  ],
  [{}, /config: does not fit .*: needs the field "model"; add it$/],
  [
    { model: 'm', limits: { tokens: 'planted' } },
    /config\.limits\.tokens: .*: it must match \{"type":"integer"\}$/,
  ],
])("a config that breaks its service's schema is refused at the field: %j", async (config, message) => {
  const limits = { type: 'object', properties: { tokens: { type: 'integer' } } };
  const properties = { model: { type: 'string' }, limits };
  const schemas = {
    config: { type: 'object', properties, required: ['model'], additionalProperties: false },
  };
  const variants = [
    { variantId: 'only', execution: { executor: executorOf(undefined, { schemas }), config } },
  ];
  await expect(planOf(1, { variants, decision: undefined })).rejects.toThrow(message);
});
