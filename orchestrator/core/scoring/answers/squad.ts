// Exact match and F1 as SQuAD 2.0's evaluation script defines them.
import { sharedGrams, splitAtSpaces } from '../criteria/text-metrics.js';

const PUNCTUATION = /[!-/:-@[-`{-~]/g;
const ARTICLE = /(?<![\p{L}\p{N}])(?:an?|the)(?![\p{L}\p{N}])/gu;

const wordsOf = (text: string) =>
  splitAtSpaces(text.toLowerCase().replace(PUNCTUATION, '').replace(ARTICLE, ' '));

/** A question without an answer is answered by saying nothing. */
function acceptable(answers: readonly string[]): string[][] {
  const worded = answers.map(wordsOf).filter((words) => words.length > 0);
  return worded.length > 0 ? worded : [[]];
}

export function textMatch(output: string, answers: readonly string[]): boolean {
  const given = wordsOf(output).join(' ');
  return acceptable(answers).some((words) => words.join(' ') === given);
}

export function tokenF1(output: string, answers: readonly string[]): number {
  const given = wordsOf(output);
  return acceptable(answers).reduce((best, wanted) => {
    const [shared = 0] = sharedGrams(given, wanted, 1);
    const total = given.length + wanted.length;
    return Math.max(best, total === 0 ? 1 : (2 * shared) / total);
  }, 0);
}
