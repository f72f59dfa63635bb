import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { judgeOf, member, seal, traceOf } from '../../../../test/support/scorers.js';
import { checkCriteria, hasCriteria } from './check-criteria.js';
import { assertionLayer, composite } from './layers.js';

const has = (value, fields = {}) => ({ type: 'contains', value, ...fields });
const unknownCost = { type: 'cost_max', value: 1 };
const rubric = { clear: { criterion: 'Clear?', weight: 0.6 }, kind: { criterion: 'Kind?', weight: 0.4 } };
const check = {
  checkKind: 'exact-match',
  checkId: 'c',
  actual: { sourceKind: 'output', pointer: '/a' },
  expectedPointer: '/a',
  layer: 'fact',
};
const NOT_APPLICABLE = 'not-applicable: criterion-not-applicable';

function sealCriteria(contexts, spec = {}, services = []) {
  const samples = contexts.map((evaluationContext) => ({
    evaluationContext,
    expected: { a: { x: 1, y: [2] } },
  }));
  return seal({ evaluatorKind: 'criteria', ...spec }, samples, services);
}

describe('scoring', () => {
  const judges = [member('a')];

  it('weighs assertions into layers, and layers into the composite', async () => {
    const behavior = [1, 1, 9].map((value) => ({ type: 'min_length', value }));
    const assertions = [has('a'), has('z', { weight: 2 }), has('b'), ...behavior];
    const judge = judgeOf((metricId) => (metricId === 'rubric.clear' ? 4 : 5));
    const { score, scorer, samples } = sealCriteria([{ assertions, rubric }], { judges }, [judge]);
    expect(await score({ output: 'ab' })).toEqual({
      pass: false,
      fact: 3,
      behavior: 3.67,
      judge: 4.4,
      composite: 3.69,
      'rubric.clear': 4,
      'rubric.kind': 5,
    });
    expect(scorer.callsFor(samples[0])).toBe(1);
  });

  it('declares only the metrics in use, and leaves out the samples that lack them', async () => {
    const mixed = { type: 'assert-set', children: [has('a'), { type: 'min_length', value: 1 }] };
    const { score, scorer, samples } = sealCriteria([
      { assertions: [has('a')] },
      { assertions: [mixed] },
      undefined,
    ]);
    expect(scorer.metrics.map(({ metricId }) => metricId)).toEqual(['pass', 'fact', 'composite']);
    expect(await score({ output: 'a' }, 1)).toEqual({
      pass: true,
      fact: NOT_APPLICABLE,
      composite: NOT_APPLICABLE,
    });
    expect((await score({ output: 'a' }, 2)).pass).toBe(NOT_APPLICABLE);
    expect(samples.map(scorer.notApplicable)).toEqual([
      [],
      ['fact', 'composite'],
      ['pass', 'fact', 'composite'],
    ]);
  });

  it("adds the evaluator's assertions after each sample's own, and stays synchronous", () => {
    const { scorer, trial } = sealCriteria([{ assertions: [has('a')] }], { assertions: [has('z')] });
    expect(scorer.score(trial({ output: 'a' }))[0]).toMatchObject({
      value: false,
      evidence: { value: { assertions: [true, false] } },
    });
  });

  it('compares checks as JSON', async () => {
    const { observe, score } = sealCriteria([{ checks: [check] }]);
    expect((await observe({ output: { a: { y: [2], x: 1 } } })).pass.evidence.value).toEqual({
      assertions: [],
      checks: [true],
    });
    expect(await score({ output: { a: { x: '2', y: [2] } } })).toEqual({
      pass: false,
      fact: 1,
      composite: 1,
    });
    expect((await score({ output: {} })).pass).toBe(false);
  });

  it('gives a partly observed score its range, and no pass', async () => {
    const { observe } = sealCriteria([
      { assertions: [has('a'), { type: 'min_length', value: 1 }, unknownCost] },
    ]);
    const { pass, fact, behavior, composite } = await observe({ output: 'a' });
    expect(pass).toMatchObject({
      observationStatus: 'missing',
      evidence: { value: { assertions: [true, true, 'provider-cost-unavailable'] } },
    });
    expect(fact.range).toBeUndefined();
    expect(behavior).toMatchObject({ value: 5, range: [3, 5] });
    expect(composite).toMatchObject({ value: 5, range: [4, 5] });
    expect((await observe({ output: 'b' })).pass.value).toBe(false);
  });

  it('does not let the composite profit from a failed judge', async () => {
    const judge = judgeOf(() => ({ failure: { code: 'timeout' } }));
    const { observe } = sealCriteria([{ assertions: [has('a')], rubric }], { judges }, [judge]);
    const observations = await observe({ output: 'a' });
    expect(observations.judge).toEqual({
      metricId: 'judge',
      observationStatus: 'failed',
      reasonCode: 'judge-provider-failure',
    });
    expect(observations.composite).toMatchObject({ value: 5, range: [3, 5] });
  });

  it('keeps both the reported and the true score within the range', () => {
    const part = fc.record({
      layer: fc.constantFrom('fact', 'behavior'),
      weight: fc.integer({ min: 1, max: 9 }),
      verdict: fc.boolean(),
      hidden: fc.boolean(),
    });
    const gap = { observationStatus: 'missing', reasonCode: 'x' };
    const overall = (parts) => composite([assertionLayer(parts, 'fact'), assertionLayer(parts, 'behavior')]);
    fc.assert(
      fc.property(fc.array(part, { minLength: 1 }), (parts) => {
        fc.pre(parts.some(({ hidden }) => !hidden));
        const { value, range = [value, value] } = overall(
          parts.map((each) => (each.hidden ? { ...each, verdict: gap } : each)),
        );
        return [value, overall(parts).value].every((score) => score >= range[0] && score <= range[1]);
      }),
      { seed: 1, numRuns: 2000 },
    );
  });

  it('shows judges the judgedInput in place of the input', async () => {
    const judge = judgeOf(() => 4);
    const criteria = { assertions: [{ type: 'answer_relevancy' }], rubric, judgedInput: 'bare' };
    await sealCriteria([criteria], { judges }, [judge]).observe({ output: 'a' });
    expect(judge.requests.map(({ prompt }) => JSON.parse(prompt).input)).toEqual(['bare', 'bare']);
  });

  it('shows judges the task, the tool calls and the right reference, but no gold answer', async () => {
    const judge = judgeOf(() => 4);
    const assertions = [
      { type: 'faithfulness' },
      { type: 'context_recall', reference: 'own' },
      { type: 'answer_relevancy' },
    ];
    const { observe, callIds, scorer, samples } = sealCriteria(
      [{ assertions, rubric, reference: 'shared' }],
      { judges },
      [judge],
    );
    const { pass } = await observe({ output: 'a', trace: traceOf(['Read']) });
    expect(judge.requests.map(({ prompt }) => ({ ...JSON.parse(prompt), criteria: undefined }))).toEqual([
      { input: 'task', reference: 'shared', output: 'a' },
      { input: 'task', reference: 'own', output: 'a' },
      { input: 'task', output: 'a' },
      {
        input: 'task',
        toolCalls: [{ tool: 'Read', input: 'null', output: 'null', success: true }],
        output: 'a',
      },
    ]);
    expect(pass.evidence.value.judgeScores).toEqual({ 0: 4, 1: 4, 2: 4 });
    expect(new Set(callIds).size).toBe(scorer.callsFor(samples[0]));
    expect(Object.values(scorer.instrument.prompts).sort()).toEqual(
      judge.requests.map(({ promptHash }) => promptHash).sort(),
    );
  });

  it.each([
    [{ results: [{ metricId: 'ok', value: 'false' }] }, 'invalid: custom-evaluator-value-invalid'],
    [{ results: [{ metricId: 'ok', resultKind: 'not-applicable', reasonCode: 'why' }] }, 'missing: why'],
    [{ failure: { code: 'down' } }, 'failed: down'],
  ])('takes no verdict from a custom evaluator that answers %j', async (reply, expected) => {
    const service = {
      registryId: 'e',
      version: '1',
      metrics: [{ metricId: 'ok', valueType: 'boolean' }],
      evaluate: () => reply,
    };
    const { score } = sealCriteria([{ assertions: [{ type: 'custom', fn: 'e@1' }] }], {}, [service]);
    expect((await score({ output: 'a' })).pass).toBe(expected);
  });
});

describe('sealing', () => {
  const nested = (levels) =>
    levels === 1 ? has('a') : { type: 'assert-set', children: [nested(levels - 1)] };

  it.each([
    [{ type: 'contians' }, 'type: unknown value; did you mean "contains"?'],
    [has(5), 'put a number in quotes'],
    [has(' '), 'not blank'],
    [has('a', { weight: 0 }), 'weight'],
    [has('a', { children: [has('b')] }), 'would ignore them'],
    [{ type: 'max_length', value: '5' }, 'without quotes'],
    [{ type: 'contains_all', values: [] }, 'at least one'],
    [{ type: 'regex', pattern: '(' }, 'Unterminated group'],
    [{ type: 'regex', pattern: 'a', flags: 'x' }, 'Invalid flags'],
    [{ type: 'json_schema', schema: { type: 'strnig' } }, 'draft-07'],
    [{ type: 'json_schema', schema: { requierd: ['a'] } }, 'unknown keyword'],
    [{ type: 'json_schema', schema: { $ref: 'other.json' } }, "can't resolve"],
    [{ type: 'json_schema', schema: { $async: true } }, '$async'],
    [{ type: 'rouge_n_min', reference: 'a', threshold: 50 }, 'from 0 to 1'],
    [{ type: 'bleu_min' }, '"reference"'],
    [{ type: 'tool_input_not_contains', value: 'rm -rf' }, 'colon'],
    [
      { type: 'assert-set', children: [{ type: 'mock_hit', value: 'Bash:1' }] },
      'children[0]: mock_hit needs',
    ],
    [{ type: 'assert-set', children: [{ type: 'contains', valeu: 'a' }] }, 'did you mean "value"?'],
    [{ type: 'assert-set', children: [{ type: 'answer_relevancy' }] }, 'top level'],
    [nested(17), 'over 16 levels'],
    [{ type: 'faithfulness' }, '"reference"'],
    [{ type: 'answer_relevancy', threshold: 0.5 }, 'from 1 to 5'],
    [{ type: 'answer_relevancy' }, 'needs a judge; declare'],
    [{ type: 'custom', fn: './check.mjs' }, 'registryId@version'],
    [{ type: 'custom', fn: 'checks/@team/check.js' }, 'registryId@version'],
    [{ type: 'custom', fn: 'e@2' }, 'fn: is not registered'],
  ])('refuses assertion %# of a sample or of the evaluator', (assertion, message) => {
    expect(() => sealCriteria([{ assertions: [assertion] }])).toThrow(message);
    expect(() => sealCriteria([{}], { assertions: [assertion] })).toThrow(message);
  });

  it.each([
    [{ checks: [check, check] }, 'dataset.samples[0].evaluationContext.checks[1].checkId: "c" is used twice'],
    [{ checks: [{ ...check, expectedPointer: '/b' }] }, 'no "expected/b"'],
    [{ rubric: { a: rubric.clear } }, 'add up to 0.6'],
    [{ rubric }, 'the rubric of sample "s0" needs a judge'],
    [{ assertion: [has('a')] }, 'did you mean "assertions"?'],
    [{ assertions: has('a') }, 'must be of type array'],
    [{ assertions: [], mine: 1 }, 'nothing to score'],
  ])('refuses %j', (context, message) => {
    expect(() => sealCriteria([context])).toThrow(message);
  });

  it('numbers mocks within their tool', () => {
    const rules = ['Bash', 'Read', 'Bash'].map((tool) => ({ tool, replies: ['ok'] }));
    const naming = (value) => () =>
      checkCriteria(
        {
          controls: { mockInterception: { rules } },
          evaluationContext: { assertions: [{ type: 'mock_hit', value }, nested(16)] },
        },
        [],
      );
    expect(naming('Bash:2')).not.toThrow();
    expect(naming('Read:2')).toThrow('did you mean "Read:1"?');
  });

  it("tells criteria from a user's own context", () => {
    const contexts = [
      undefined,
      'text',
      { assertions: [] },
      { reference: 'a' },
      { assertions: [has('a')] },
      { rubric },
    ];
    expect(contexts.map((evaluationContext) => hasCriteria({ evaluationContext }))).toEqual([
      false,
      false,
      false,
      false,
      true,
      true,
    ]);
  });
});

it('refuses a limit that is given as "value", where it would be ignored', () => {
  const assertions = [{ type: 'bleu_min', reference: 'a', value: 0.9 }];
  expect(() => sealCriteria([{ assertions }])).toThrow('would ignore "value"');
});
