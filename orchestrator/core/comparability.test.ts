import { expect, test } from 'vitest';
import { declarationOf, executorOf, samplesOf } from '../../test/support/declarations.js';
import { assessComparability, evaluate, rescore } from '../apps/library/core.entry.js';

const left = await evaluate(declarationOf(10));
const failing = (code) => executorOf(({ input }) => (input ? undefined : { failure: { code } }));

test.each([
  [{}, undefined, 'compatible verified compatible', []],
  [
    {},
    executorOf(undefined, { version: '2' }),
    'compatible verified compatible',
    ['identity-declared-subject-change', 'variants.old.executor.version'],
  ],
  [
    { policy: { execution: { maxConcurrency: 2 } } },
    undefined,
    'compatible verified conditional',
    ['design-conditions-differ', 'policy.execution.maxConcurrency'],
  ],
  [{}, failing('down'), 'compatible conditional conditional', ['evidence-source-absent', 'right']],
  [
    {},
    failing('service-identity-changed'),
    'compatible rejected incompatible',
    ['evidence-source-untrusted', 'right'],
  ],
  [
    { dataset: { datasetId: 'numbers', version: '2', samples: samplesOf(10) } },
    undefined,
    'incompatible verified incompatible',
    ['design-evaluation-input-mismatch', 'dataset.version'],
  ],
  [
    { evaluators: [{ evaluatorKind: 'exact-match', evaluatorId: 'e' }] },
    undefined,
    'incompatible verified incompatible',
    ['design-evaluation-instrument-mismatch', 'evaluators[0].evaluatorId'],
  ],
  [
    { experiment: { trials: 2 } },
    undefined,
    'incompatible verified incompatible',
    ['design-sampling-mismatch', 'experiment.trials'],
  ],
])(
  'the three statuses are separate, and a reason names its field: %#',
  async (overrides, executor, statuses, [code, path]) => {
    const { designStatus, evidenceQualificationStatus, comparabilityStatus, reasons } = assessComparability({
      left,
      right: await evaluate(declarationOf(10, overrides, executor)),
    });
    expect([designStatus, evidenceQualificationStatus, comparabilityStatus].join(' ')).toBe(statuses);
    expect([reasons[0]?.reasonCode, reasons[0]?.paths[0]]).toEqual([code && `comparability-${code}`, path]);
  },
);

test('the scope says how deep the runs must match, and a shared execution is marked', async () => {
  const right = await rescore(
    declarationOf(10, {
      decision: { decisionKind: 'analysis', analysisId: 'correct:new-vs-old', threshold: 0.1 },
    }),
    left,
  );
  expect(assessComparability({ left, right }).reasons).toMatchObject([{ paths: ['decision.threshold'] }]);
  expect(assessComparability({ left, right, comparisonScope: 'analysis' })).toMatchObject({
    comparabilityStatus: 'compatible',
    sharedExecution: true,
  });
});

test('a variant that is not a subject must not change', async () => {
  const right = await evaluate(declarationOf(10, {}, executorOf(undefined, { version: '2' })));
  const subjects = [{ subjectId: 'candidate', leftVariantId: 'new', rightVariantId: 'new' }];
  expect(assessComparability({ left, right, subjects }).reasons[0].reasonCode).toBe(
    'comparability-design-undeclared-subject-change',
  );
});
