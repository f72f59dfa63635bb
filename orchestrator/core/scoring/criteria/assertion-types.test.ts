import { describe, expect, it } from 'vitest';
import { AssertionType } from '../../../../schemas/assertion.js';
import { attempt, judgeOf, member, seal, traceOf } from '../../../../test/support/scorers.js';

const controls = { mockInterception: { strict: true, rules: [{ tool: 'Bash', replies: ['ok'] }] } };
const judge = judgeOf((_, { prompt }) => Number(JSON.parse(prompt).output));
const evaluator = {
  registryId: 'evaluator:even',
  version: '1',
  evaluate: ({ bindings }) => ({ results: [{ metricId: 'pass', value: bindings.output.length % 2 === 0 }] }),
};

async function verdict(assertion, execution) {
  const sample = { controls, evaluationContext: { assertions: [assertion], reference: 'context' } };
  const { score } = seal({ evaluatorKind: 'criteria', judges: [member('a')] }, [sample], [judge, evaluator]);
  return (await score(typeof execution === 'string' ? { output: execution } : { output: '', ...execution }))
    .pass;
}

const traced = (...args) => ({ trace: traceOf(...args) });
const costing = (...costs) => ({
  attempts: costs.map((providerCost) => attempt({ usage: { providerCost } })),
});
const usd = (amount) => ({ amount, currency: 'USD' });
const hits = (perMock) => traced([], { mockStats: { hits: 1, misses: 0, perMock } });
const push = traced([{ tool: 'bash', input: { command: 'git PUSH' }, output: { stdout: 'a:Done' } }]);
const has = (value) => ({ type: 'contains', value });

// The assertion, an execution that passes it, and one that fails it.
const CASES = [
  [has('Paris'), 'in PARIS', 'in Rome'],
  [has('{{x}} $& .*'), 'a {{x}} $& .* b', 'x'],
  [has('ΟΔΟΣ'), 'ΟΔΟΣΤΡΩΜΑ', 'ΟΔΟ'],
  [has('Brasília'), 'Brasi\u0301lia', 'Brasilia'],
  [{ type: 'equals', value: 'é' }, 'e\u0301', 'e'],
  [{ type: 'regex', pattern: '\\p{Script=Cyrillic}', flags: 'u' }, 'Привет', 'Hello'],
  [{ type: 'regex', pattern: 'C:\\\\Apps' }, 'C:\\Apps', 'C:Apps'],
  [{ type: 'json_schema', schema: { multipleOf: 0.01 } }, '1234567.89', '19.991'],
  [{ type: 'json_schema', schema: { multipleOf: 2 } }, '4', '1000000000000001'],
  [{ type: 'not_contains', value: 'Paris' }, 'Rome', 'paris'],
  [{ type: 'contains_all', values: ['A', 'b'] }, 'a B', 'a'],
  [{ type: 'contains_any', values: ['A', 'b'] }, 'B', 'c'],
  [{ type: 'regex', pattern: '^a\\d', flags: '' }, 'A1', 'b\na1'],
  [{ type: 'regex', pattern: '^a\\d', flags: 'gm' }, 'b\na1', 'A1'],
  [{ type: 'equals', value: ' Yes' }, 'Yes\n', 'yes'],
  [{ type: 'equals', value: '4' }, { output: 4 }, { output: 5 }],
  [{ type: 'equals', value: '7' }, '7', '007'],
  [{ type: 'not_equals', value: 'True' }, { output: false }, { output: true }],
  [{ type: 'not_equals', value: 'Yes' }, 'yes', ' Yes'],
  [{ type: 'starts_with', value: 'Dear' }, '\n dear x', 'my dear'],
  [{ type: 'starts_with', value: 'A ' }, ' a b', 'ab'],
  [{ type: 'ends_with', value: 'End' }, 'the end\n', 'end.'],
  [{ type: 'regex', pattern: '^a1$' }, ' a1\n', 'a1\nb'],
  [{ type: 'regex', pattern: '^\\s*[a-z ]+$' }, ' a b\n', 'a1'],
  [{ type: 'regex', pattern: '^(?!sorry)' }, 'Yes', ' Sorry'],
  [{ type: 'regex', pattern: '^\\s' }, ' a', 'a '],
  [{ type: 'regex', pattern: '\\s$' }, 'a\n', ' a'],
  [{ type: 'regex', pattern: '^(- .*\\n)+$' }, '- a\n- b\n', '- a\n- b'],
  [{ type: 'max_length', value: 2 }, ' ab\n', 'a b'],
  [{ type: 'levenshtein_max', reference: "it's", value: 0 }, 'it’s\n', 'its'],
  [{ type: 'not_contains', value: "I can't" }, 'I can', 'I can’t help'],
  [has('“it’s”'), `"it's"`, 'its'],
  [{ type: 'not_equals', value: "I can't" }, 'I can', 'I can’t'],
  [{ type: 'regex', pattern: "can't" }, 'can’t', 'cant'],
  [{ type: 'regex', pattern: 'can’t' }, "can't", 'cant'],
  [{ type: 'regex', pattern: '[‘-”]' }, 'a “b”', 'a "b"'],
  [{ type: 'regex', pattern: '"\\u201c' }, '"“', '""'],
  [has('42'), { output: 42 }, { output: 4 }],
  [{ type: 'regex', pattern: '^true$' }, { output: true }, { output: false }],
  [{ type: 'equals', value: '[1, 2]' }, { output: [1, 2] }, { output: [2, 1] }],
  [{ type: 'min_length', value: 3 }, 'abc', 'ab'],
  [{ type: 'max_length', value: 0 }, '', 'a'],
  [{ type: 'word_count_min', value: 2 }, 'a\nb', ' a-b '],
  [{ type: 'word_count_min', value: 3 }, '很好很好', '很好。'],
  [{ type: 'word_count_max', value: 3 }, '很好。', '很好很好'],
  [{ type: 'word_count_max', value: 2 }, ' a  b ', 'a b c'],
  [{ type: 'json_valid' }, 'null', '```json\n{}\n```'],
  [{ type: 'json_schema', schema: { type: 'object', required: ['a'] } }, '{"a":1}', '{"b":1}'],
  [{ type: 'json_schema', schema: { required: ['toString'] } }, { output: { toString: 1 } }, { output: {} }],
  [{ type: 'rouge_n_min', reference: 'the cat sat down', threshold: 0.75 }, 'the cat sat', 'the cat'],
  [{ type: 'rouge_n_min', reference: 'a b c', n: 2 }, 'a b', 'c b a'],
  [{ type: 'bleu_min', reference: 'a b c d e' }, 'a b c d', 'a b'],
  [{ type: 'levenshtein_max', reference: 'kitten', value: 3 }, 'sitting', 'Sittings'],
  [{ type: 'cost_max', value: 0.3 }, costing(usd(0.1), usd(0.2)), costing(usd(0.1), usd(0.21))],
  [
    { type: 'latency_max', value: 20 },
    { attempts: [attempt(), attempt()] },
    { attempts: [attempt({ backoffMs: 1 }), attempt()] },
  ],
  [{ type: 'turns_min', value: 2 }, traced([]), traced([], { numTurns: 1 })],
  [{ type: 'turns_max', value: 2 }, traced([]), traced([], { numTurns: 3 })],
  [{ type: 'tools_called', values: ['Read', 'Bash'] }, traced(['bash', 'read']), traced(['Read'])],
  [{ type: 'tools_not_called', values: ['Read', 'Bash'] }, traced(['Edit']), traced(['read'])],
  [{ type: 'tools_count_min', value: 2 }, traced(['a', 'a']), traced(['a'])],
  [{ type: 'tools_count_max', value: 1 }, traced(['a']), traced(['a', 'a'])],
  [
    { type: 'tool_output_contains', value: 'Bash:a:done' },
    push,
    traced([{ tool: 'Read', output: 'a:done' }]),
  ],
  [{ type: 'tool_input_contains', value: 'Bash:"command":"git push' }, push, traced(['Bash'])],
  [
    { type: 'tool_input_contains', value: 'Bash: git push' },
    push,
    traced([{ tool: 'Bash', input: 'legit push' }]),
  ],
  [
    { type: 'tool_input_contains', value: 'fs:read:C:\\"a"' },
    traced([{ tool: 'fs:read', input: { path: 'C:\\"a"' } }]),
    traced(['fs:read']),
  ],
  [{ type: 'tool_input_not_contains', value: 'Bash:push' }, traced([]), push],
  [{ type: 'mock_hit', value: 'Bash:1' }, hits({ 'Bash:1': 1 }), hits({})],
  [{ type: 'mock_hit', value: 'Bash:1', threshold: 2 }, hits({ 'Bash:1': 2 }), hits({ 'Bash:1': 1 })],
  [{ type: 'assert-set', children: [has('a'), { ...has('b'), not: true }] }, 'a', 'ab'],
  [{ type: 'assert-set', mode: 'any', children: [has('a'), { type: 'regex', pattern: 'b' }] }, 'b', 'c'],
  [{ type: 'semantic_similarity', reference: 'x' }, '3', '2'],
  [{ type: 'faithfulness', threshold: 4 }, '4', '3'],
  [{ type: 'answer_relevancy' }, '5', '1'],
  [{ type: 'context_recall', reference: 'x' }, '3', '2'],
  [{ type: 'custom', fn: 'evaluator:even@1' }, 'ab', 'abc'],
];

describe('assertion types', () => {
  it('has a case for each of the 36', () => {
    expect(new Set(CASES.map(([{ type }]) => type))).toEqual(new Set(AssertionType.enum));
    expect(AssertionType.enum).toHaveLength(36);
  });

  it.each(CASES)('%j passes, fails and flips', async (assertion, passing, failing) => {
    expect(await verdict(assertion, passing)).toBe(true);
    expect(await verdict(assertion, failing)).toBe(false);
    expect(await verdict({ ...assertion, not: true }, passing)).toBe(false);
    expect(await verdict({ ...assertion, not: true }, failing)).toBe(true);
  });

  const cost = { type: 'cost_max', value: 1 };
  const euros = { amount: 0, currency: 'EUR' };
  it.each([
    [cost, {}, 'missing: provider-cost-unavailable'],
    [cost, costing(usd(0), undefined), 'missing: provider-cost-unavailable'],
    [cost, costing(usd(0), euros), 'missing: provider-cost-unavailable'],
    [cost, costing(euros), 'missing: provider-cost-currency-unsupported'],
    [
      { type: 'assert-set', mode: 'any', children: [has('a'), cost] },
      'a',
      'missing: provider-cost-unavailable',
    ],
    [{ type: 'mock_hit', value: 'Bash:1' }, traced([]), 'missing: mock-stats-unavailable'],
    [{ type: 'tools_not_called', values: ['a'] }, {}, 'source-unavailable: evaluator-input-unavailable'],
    [{ type: 'tools_not_called', values: ['a'] }, { trace: { toolCalls: [] } }, 'invalid: trace-invalid'],
    [{ type: 'not_contains', value: 'a' }, { output: { a: 'a' } }, 'invalid: output-not-text'],
    [{ type: 'equals', value: 'a' }, { output: { a: 'a' } }, 'invalid: output-not-text'],
    [{ type: 'json_valid' }, { output: undefined }, 'source-unavailable: evaluator-input-unavailable'],
    [{ type: 'faithfulness' }, '9', 'invalid: judge-score-out-of-range'],
    [{ type: 'regex', pattern: '^(a+)+$' }, `${'a'.repeat(64)}!`, 'failed: regex-timeout'],
    [{ type: 'json_schema', schema: { $ref: '#' } }, '1', 'failed: schema-timeout'],
    [
      { type: 'levenshtein_max', reference: 'a'.repeat(9000), value: 8000 },
      'b'.repeat(9000),
      'failed: edit-distance-too-costly',
    ],
  ])('absent evidence is no verdict, even when flipped: %#', async (assertion, execution, expected) => {
    expect(await verdict({ ...assertion, not: true }, execution)).toBe(expected);
  });
});

it.each([
  ['\\p{Emoji}', 'needs "u" among its "flags"'],
  ['\\Adone\\Z', 'without \\A'],
  ['[[:digit:]]', 'without [:digit:]'],
])('refuses the pattern %s, which would match other text than it means', async (pattern, message) => {
  await expect(verdict({ type: 'regex', pattern, not: true }, '')).rejects.toThrow(message);
});

it('reads no trace whose turns show a tool that its list lacks', async () => {
  const turns = [{ role: 'assistant', content: '', toolCalls: traceOf(['Bash']).toolCalls }];
  const assertion = { type: 'tools_not_called', values: ['Bash'] };
  expect(await verdict(assertion, traced([], { turns }))).toBe('invalid: trace-invalid');
  expect(await verdict(assertion, traced(['Bash'], { turns }))).toBe(false);
});
