import { expect, test } from 'vitest';
import { describeChanges } from './changes.js';

const evaluator = (evaluatorId, version, prompt = '') => ({
  evaluatorId,
  spec: { prompt },
  runtimes: [{ descriptor: { registryId: 'judge:house', version }, fingerprint: `sha256:${version}` }],
});

test('names the evaluator and both values, wherever in the list it stands', () => {
  const before = { evaluators: [evaluator('tone', '1')] };
  expect(describeChanges(before, { evaluators: [evaluator('facts', '1'), evaluator('tone', '2')] })).toEqual([
    'evaluator facts was added',
    'evaluator tone, service judge:house: version was "1", and is now "2"',
  ]);
});

test('shows a long text around its first edit', () => {
  const [before, after] = ['kind', 'curt'].map((word) => ({
    evaluators: [evaluator('tone', '1', `${'Read it. '.repeat(20)}Is it ${word}?`)],
  }));
  expect(describeChanges(before, after)).toEqual([
    'evaluator tone: prompt was …Read it. Is it kind?", and is now …Read it. Is it curt?"',
  ]);
});
