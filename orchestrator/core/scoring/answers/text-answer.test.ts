import { expect, it } from 'vitest';
import { seal } from '../../../../test/support/scorers.js';

const score = async (evaluatorKind, output, expected) =>
  Object.values(await seal({ evaluatorKind }, [{ expected }]).score({ output }))[0];

// From SQuAD 2.0's script, as transformers 4.44 carries it, and from sacrebleu 2.6's `sentence_chrf`.
it.each([
  ['The Eiffel Tower!', ['eiffel tower'], true, 1.0, 0.41261639],
  ['in Paris, France', ['Paris', 'the city of Paris'], false, 0.5, 0.61137255],
  ['cat cat cat', ['the cat sat'], false, 0.4, 0.19742063],
  ['U.S. “the” army', ['US army'], false, 0.66666667, 0.31440331],
  ['Théa a gagné', ['théa gagné', 'Thea'], true, 1.0, 0.58748736],
  ['東京は日本の首都です', ['日本の首都は東京です'], false, 0, 0.4156746],
  ['ab', ['abc 😀'], false, 0, 0.47169811],
  ['', ['Paris'], false, 0, 0.0],
  ['1,000', ['1000'], true, 1.0, 0.50846105],
  ['xyz', ['Paris'], false, 0, 0.0],
])('scores %j against %j as the references do', async (output, answers, matches, f1, chrf) => {
  expect(await score('text-match', output, answers)).toBe(matches);
  expect(await score('token-f1', output, answers)).toBeCloseTo(f1, 7);
  expect(await score('chrf', output, answers)).toBeCloseTo(chrf, 7);
});

it.each([
  ['paris.', 'Paris', true],
  [1889, 1889, true],
  ['NYC', "['New York', 'NYC']", true],
  ['', [], true],
  ['Paris', [], false],
  ['', ['the', 'Paris'], false],
  [{ city: 'Paris' }, 'Paris', 'invalid: output-not-text'],
])('text-match of %j against %j is %j', async (output, expected, correct) => {
  expect(await score('text-match', output, expected)).toBe(correct);
});

it.each([
  ['token-f1', { text: ['Paris'] }, 'it is not a text or a list of texts'],
  ['text-match', null, 'it is not a text or a list of texts'],
  ['chrf', [' '], 'it has no text to compare with'],
])('%s refuses the gold %j', (evaluatorKind, expected, problem) => {
  expect(() => seal({ evaluatorKind }, [{ expected }])).toThrow(problem);
});
