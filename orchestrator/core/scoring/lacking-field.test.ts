import { expect, it } from 'vitest';
import { runInCore } from '../../../test/support/core-run.js';
import { declarationOf, scoring } from '../../../test/support/declarations.js';
import { judgeOf, member, seal } from '../../../test/support/scorers.js';

const GONE = 'source-unavailable: evaluator-input-unavailable';
const field = { source: 'output', pointer: '/field' };
const judges = [member('a')];
const rubric = (metricId, scale?) => ({ metricId, criterionId: metricId, prompt: 'p', rubric: 'r', scale });
const numeric = (metricId, direction, scale?) => ({ metricId, valueType: 'numeric', direction, scale });
const custom = (...bindings) => ({
  evaluatorKind: 'custom',
  implementation: { registryId: 'evaluator:test', version: '1' },
  bindings: bindings.map((sourceKind) => ({ bindingId: sourceKind, sourceKind, pointer: '/field' })),
  metrics: [
    { metricId: 'toxic', valueType: 'boolean', direction: 'lower-is-better' },
    numeric('grade', 'higher-is-better', { min: 2, max: 9 }),
    numeric('length', 'lower-is-better', { min: 0 }),
  ],
});
const services = [judgeOf(() => 5), { registryId: 'evaluator:test', version: '1' }];
const sample = { expected: { ids: ['a'], none: false } };

it.each([
  [{ evaluatorKind: 'exact-match', actualPointer: '/field' }, [false]],
  [
    {
      evaluatorKind: 'rubric-judge',
      actualPointer: '/field',
      judges,
      rubrics: [rubric('a'), rubric('b', 'pass-fail')],
    },
    [1, false],
  ],
  [{ evaluatorKind: 'rag', context: field, actualPointer: '/answer', judges }, [0, 0, 0, 0]],
  [
    {
      evaluatorKind: 'retrieval',
      ranking: field,
      relevantDocumentIdsPointer: '/ids',
      cutoff: 3,
      metricIds: { recallAtK: 'r', precisionAtK: 'p', reciprocalRankAtK: 'rr', ndcgAtK: 'n' },
    },
    [0, 0, 0, 0],
  ],
  [
    {
      evaluatorKind: 'abstention',
      ranking: field,
      shouldAbstainPointer: '/none',
      metricIds: { abstentionCorrect: 'right', falseAbstention: 'gave-up' },
    },
    ['not-applicable: abstention-not-applicable', true],
  ],
  [custom('output'), [true, 2, GONE]],
  [custom('output', 'trace'), [GONE, GONE, GONE]],
  [
    {
      evaluatorKind: 'formula',
      calculatorId: 'percentage',
      bindings: { value: { sourceKind: 'output', pointer: '/field' } },
      metric: numeric('share', 'higher-is-better', { min: 0, max: 100 }),
    },
    [0],
  ],
])('an output that lacks the field gets the worst score, without a call (%#)', async (spec, values) => {
  const { score, callIds } = seal({ evaluatorId: 'e', ...spec }, [sample], services);
  expect(Object.values(await score({ output: { other: 1 } }))).toEqual(values);
  expect(Object.values(await score({})).at(-1)).toBe(GONE);
  expect(callIds).toEqual([]);
});

it.each([
  [{}, { field: 'a' }, -1],
  [{ field: 'a' }, {}, 1],
  [{}, {}, undefined],
])('in a pair, %j against %j is %s', async (output, other, value) => {
  const spec = {
    evaluatorKind: 'pairwise-judge',
    metricId: 'p',
    prompt: 'p',
    actualPointer: '/field',
    judges,
  };
  const { scorer, trial } = seal(spec, [sample], services);
  const control = { callStatus: 'completed', output: other };
  expect(await scorer.score({ ...trial({ output }), control })).toMatchObject([
    value === undefined
      ? { observationStatus: 'source-unavailable' }
      : { value, tally: [value + 1, value + 1] },
  ]);
});

const mistyped = (metric) => ({
  ...scoring(() => 0, metric).evaluators[0],
  bindings: [{ bindingId: 'output', sourceKind: 'output', pointer: '/anwser' }],
});
const MATCH = { evaluatorKind: 'exact-match', actualPointer: '/anwser' };
const COMPOSITE = {
  analysisKind: 'composite-comparison-interval',
  analysisId: 'score:new-vs-old',
  compositeMetricId: 'score',
  components: ['correct', 'plain'].map((metricId) => ({ metricId, weight: 0.5 })),
  treatmentVariantId: 'new',
};

it.each([
  ['where lower is better', 'score', [mistyped({ direction: 'lower-is-better', scale: { min: 0, max: 1 } })]],
  ['whose worst score no mean gives exactly', 'score', [mistyped({ scale: { min: 0.1, max: 1 } })]],
  ['on an F1', 'c.macro-f1', [{ ...MATCH, evaluatorKind: 'classification', evaluatorId: 'c' }]],
  [
    'on pass-all-k',
    'all',
    [MATCH, { evaluatorKind: 'pass-all-k', metricId: 'all', sourceMetricId: 'correct', k: 1 }],
  ],
  ['on a composite', 'score', [MATCH, { evaluatorKind: 'exact-match', metricId: 'plain' }], [COMPOSITE]],
])('a pointer that fits no output passes no gate %s', async (_, metricId, evaluators, analyses?) => {
  const decision = { decisionKind: 'analysis', analysisId: `${metricId}:new-vs-old`, equivalence: 0.5 };
  const { report } = await runInCore(declarationOf(200, { evaluators, analyses, decision }));
  expect(report.decision.reasonCodes).toEqual(['decision-nothing-passed']);
});
