import { expect, it } from 'vitest';
import { readJsonIn } from '../../../schemas/json-in-text.js';
import { seal } from '../../../test/support/scorers.js';

const fenced = (body, language = 'json') => `\`\`\`${language}\n${body}\n\`\`\``;

it.each([
  [' {"a": 1}\n', { a: 1 }],
  [`Here you are:\n${fenced('{"a": 1}')}\nAnything else?`, { a: 1 }],
  [fenced('[1]', '').replaceAll('\n', '\r\n'), [1]],
  ['```JSON {"a": 1}```', { a: 1 }],
  [fenced('{"code": "```js x```"}'), { code: '```js x```' }],
  [`${fenced('[0]', 'python')}\n${fenced('[1]')}`, [1]],
  [`${fenced('[0]')}\n${fenced('[1]')}`, undefined],
  [`${fenced('[0]')}\n\`\`\`json\n[1`, undefined],
  ['```json\n[1]', undefined],
  [fenced('{"a": 1,}'), undefined],
  [fenced('[9007199254740993]'), undefined],
  ['It is {"a": 1}', undefined],
  ['18', undefined],
])('reads %j as %j', (text, value) => expect(readJsonIn(text)).toEqual(value));

const output = `Sure!\n${fenced('{"team": "billing"}')}`;

it('lets a pointer into a fenced value', async () => {
  const spec = { evaluatorKind: 'exact-match', actualPointer: '/team' };
  const score = (fields) => seal({ ...spec, ...fields }, [{ expected: 'billing' }]).score({ output });
  expect(await score({ parseOutput: 'json' })).toEqual({ correct: true });
  expect(await score({})).toEqual({ correct: true });
});

it('shows JSON assertions the value, and text assertions the text', async () => {
  const assertions = [
    { type: 'json_schema', schema: { required: ['team'], type: 'object' } },
    { type: 'starts_with', value: 'Sure' },
    { type: 'equals', value: '{"team": "billing"}' },
    { type: 'not_equals', value: 'billing' },
  ];
  const { observe } = seal({ evaluatorKind: 'criteria', parseOutput: 'json', assertions }, [{}]);
  const outcomes = async (output) => (await observe({ output })).pass.evidence.value.assertions;
  expect(await outcomes(output)).toEqual([true, true, true, true]);
  expect(await outcomes('billing')).toEqual([false, false, false, false]);
});

it('takes no draft from the reasoning', async () => {
  const { score } = seal({ evaluatorKind: 'exact-match', actualPointer: '/a' }, [{ expected: 'x' }]);
  expect(await score({ output: `<think>\n${fenced('{"a":"x"}')}\n</think>{"a":"y"}` })).toEqual({
    correct: false,
  });
});

it('a pointer leads into the JSON of a text without being told to', async () => {
  const { score } = seal({ evaluatorKind: 'exact-match', actualPointer: '/team' }, [{ expected: 'a1' }]);
  expect([await score({ output: '{"team":"a1"}' }), await score({ output: 'team a1' })]).toEqual([
    { correct: true },
    { correct: false },
  ]);
});
