import { expect, it } from 'vitest';
import { evaluate } from '../orchestrator/apps/library/core.entry.js';
import { evalmesh } from './support/cli.js';
import { writeFiles } from './support/files.js';
import { judgeOf, traceOf } from './support/scorers.js';

const samplesOf = (count, fields) =>
  Array.from({ length: count }, (_, n) => ({ sampleId: `s${n}`, input: n, ...fields(n) }));

function variant(variantId, execute) {
  const capabilities = { maxInFlight: 16, trace: 'optional' };
  return {
    variantId,
    execution: { executor: { registryId: `executor:${variantId}`, version: '1', capabilities, execute } },
  };
}

const run = (samples, variants, rest = {}) =>
  evaluate({ dataset: { datasetId: 'd', samples }, variants, ...rest });
const metricsOf = ({ report }) => report.variants[0].metrics;

it('scores samples that bring their own assertions, with no evaluator declared', async () => {
  const assertions = [
    { type: 'regex', pattern: '^(a+)+$' },
    { type: 'tools_called', values: ['Read'] },
  ];
  const replies = [
    { output: 'aa' },
    { output: 'b' },
    { output: `${'a'.repeat(64)}!` },
    { failure: { code: 'down' } },
  ];
  const samples = samplesOf(5, (n) => (n < 4 ? { evaluationContext: { assertions } } : {}));
  const result = await run(samples, [
    variant('only', ({ input }) => ({ trace: traceOf(['Read']), ...replies[Math.min(input, 3)] })),
  ]);
  expect(result.status).toBe('completed');
  expect(metricsOf(result).pass).toMatchObject({
    mean: 0.5,
    coverage: { planned: 5, observed: 2, evaluationFailed: 1, sourceUnavailable: 1, notApplicable: 1 },
  });
  expect(metricsOf(result).composite.coverage).toMatchObject({ observed: 3, partial: 1 });
});

it('gives no PROGRESS to a variant that hides the criterion it would fail', async () => {
  const assertions = [
    { type: 'min_length', value: 1 },
    { type: 'cost_max', value: 1 },
  ];
  const samples = samplesOf(60, () => ({ evaluationContext: { assertions } }));
  const costing = (amount) => () => ({ output: 'a', usage: { providerCost: { amount, currency: 'USD' } } });
  const decide = (treatment) =>
    run(samples, [variant('old', costing(2)), variant('new', treatment)], {
      decision: { decisionKind: 'analysis', analysisId: 'composite:new-vs-old' },
    });
  expect((await decide(costing(0))).decision.verdict).toBe('PROGRESS');
  const hidden = await decide(() => ({ output: 'a' }));
  expect(hidden.analysisResults['composite:new-vs-old'].estimate).toBe(2);
  expect(hidden.decision.decisionStatus).toBe('not-decided');
});

it('averages only the replies that hold one verdict, and keeps every reply as evidence', async () => {
  const verdict = (score) => JSON.stringify({ scores: [{ metricId: 'm', score, reason: 'Seen.' }] });
  const replies = [
    `\`\`\`json\n${verdict(2)}\n\`\`\``,
    `<think>Hm.</think>${verdict(4)}`,
    verdict(5) + verdict(1),
    verdict(5).slice(0, -2),
    verdict(undefined),
    verdict(5),
  ];
  const judge = judgeOf((_, { prompt }) => ({ output: replies[JSON.parse(prompt).input] }));
  const evaluator = {
    evaluatorKind: 'rubric-judge',
    evaluatorId: 'q',
    inputPointer: '',
    rubrics: [{ metricId: 'm', criterionId: 'm', prompt: '', rubric: 'Good?' }],
    judges: ['a', 'b'].map((memberId) => ({ memberId, model: memberId, judge })),
  };
  const result = await run(
    samplesOf(6, () => ({})),
    [variant('only', () => ({ output: `Say ${verdict(5)}` }))],
    { evaluators: [evaluator] },
  );
  expect(metricsOf(result).m).toMatchObject({ mean: 3, coverage: { observed: 2, invalid: 4 } });
  expect(result.report.judgeAgreement).toMatchObject([{ metricId: 'm', pairs: 2, exactAgreement: 1 }]);
  const kept = new Set();
  for await (const record of result.records('evaluation'))
    if (record.recordKind === 'call') kept.add(record.output);
  expect(kept).toEqual(new Set(replies));
});

it('scores rubrics and custom assertions under a policy that keeps no gold', async () => {
  const even = {
    registryId: 'evaluator:even',
    version: '1',
    evaluate: ({ bindings }) => ({ results: [{ metricId: 'pass', value: bindings.output % 2 === 0 }] }),
  };
  const evaluationContext = {
    assertions: [{ type: 'custom', fn: 'evaluator:even@1' }],
    rubric: { clear: { criterion: 'Clear?', weight: 1 } },
  };
  const result = await run(
    samplesOf(4, () => ({ evaluationContext })),
    [variant('only', ({ input }) => ({ output: input }))],
    {
      evaluators: [
        { evaluatorKind: 'criteria', judges: [{ memberId: 'a', model: 'a', judge: judgeOf(() => 4) }] },
      ],
      assertionEvaluators: [even],
      policy: { evidence: { maximumClassification: 'sensitive' } },
    },
  );
  const means = Object.entries(metricsOf(result)).map(([metricId, { mean }]) => [metricId, mean]);
  expect(Object.fromEntries(means)).toEqual({
    pass: 0.5,
    behavior: 3,
    judge: 4,
    composite: 3.5,
    'rubric.clear': 4,
  });
});

it('never averages a custom score that is not a number on its scale', async () => {
  const values = [0.5, Number.NaN, Number.POSITIVE_INFINITY, 2, '1', null];
  const implementation = {
    registryId: 'evaluator:odd',
    version: '1',
    metrics: [
      { metricId: 'm', valueType: 'numeric', direction: 'higher-is-better', scale: { min: 0, max: 1 } },
    ],
    bindings: [{ bindingId: 'n', sourceKind: 'output', pointer: '' }],
    evaluate: ({ bindings }) => ({ results: [{ metricId: 'm', value: values[bindings.n] }] }),
  };
  const result = await run(
    samplesOf(6, () => ({})),
    [variant('only', ({ input }) => ({ output: input }))],
    {
      evaluators: [{ evaluatorKind: 'custom', evaluatorId: 'c', implementation }],
    },
  );
  expect(metricsOf(result).m).toMatchObject({ mean: 0.5, coverage: { observed: 1, invalid: 5 } });
});

it.each([
  [{ assertion: [{ type: 'contains', value: 'x' }] }, 'did you mean "assertions"?'],
  [{ assert: [{ type: 'contains', value: 'x' }] }, 'did you mean "assertions"?'],
  [[{ type: 'contains', value: 'x' }], 'is a bare list'],
])('refuses the context %j, whose assertions would never run', async (evaluationContext, message) => {
  const samples = samplesOf(1, () => ({ expected: 0, evaluationContext }));
  const variants = [variant('only', () => ({ output: 0 }))];
  await expect(run(samples, variants, { evaluators: [{ evaluatorKind: 'exact-match' }] })).rejects.toThrow(
    message,
  );
});

it('plans with a list of the ignored columns, and refuses unusable gold at its line', async () => {
  const metricIds = { recallAtK: 'r', precisionAtK: 'p', reciprocalRankAtK: 'm', ndcgAtK: 'n' };
  const ranking = { source: 'output', pointer: '' };
  const plan = (gold, ...flags) => {
    const rows = [
      { q: 'a', docs: ['1'], context: 'c' },
      { q: 'b', docs: gold, Notes: 'n' },
    ];
    const cwd = writeFiles({
      'rows.jsonl': rows.map((row) => JSON.stringify(row)).join('\n'),
      'services.json': {
        services: [
          { service: 'command', registryId: 'executor:cat', version: '1', executablePath: '/bin/cat' },
        ],
      },
      'contract.json': {
        schemaVersion: 'evalmesh.contract/v1',
        contractId: 'c',
        version: '1',
        dataset: {
          datasetId: 'd',
          version: '1',
          file: 'rows.jsonl',
          columns: { input: 'q', expected: 'docs' },
        },
        variants: [{ variantId: 'v', executor: { registryId: 'executor:cat', version: '1' } }],
        evaluators: [
          {
            evaluatorKind: 'retrieval',
            evaluatorId: 'search',
            cutoff: 1,
            ranking,
            relevantDocumentIdsPointer: '',
            metricIds,
          },
        ],
      },
    });
    return evalmesh(cwd, 'plan', 'contract.json', '--services', 'services.json', ...flags);
  };
  const [text, json, refused] = await Promise.all([plan(['2']), plan(['2'], '--json'), plan('2')]);
  expect(text.stdout, text.stderr).toContain('ignores 2 columns: "context", "Notes"');
  expect(JSON.parse(json.stdout).ignoredColumns).toEqual(['context', 'Notes']);
  expect(refused).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/rows.jsonl:2: .*sample "2": it is not a list/),
  });
});
