import { sharedGrams, splitAtSpaces } from '../criteria/text-metrics.js';

const LONGEST = 6;
/** Recall counts twice as much as precision. */
const BETA = 2;

const charactersOf = (text: string) => [...splitAtSpaces(text).join('')];

/** Sentence chrF against the closest reference, from 0 to 1, with sacrebleu's defaults. */
export function chrf(output: string, references: readonly string[]): number {
  const given = charactersOf(output);
  return references.reduce((best, reference) => Math.max(best, against(given, charactersOf(reference))), 0);
}

function against(given: string[], wanted: string[]): number {
  const order = Math.min(LONGEST, given.length, wanted.length);
  const shared = sharedGrams(given, wanted, order);
  if (!shared[0]) return 0;
  const meanShareOf = ({ length }: string[]) =>
    shared.reduce((sum, count, shorter) => sum + count / (length - shorter), 0) / order;
  const [precision, recall] = [meanShareOf(given), meanShareOf(wanted)];
  return ((1 + BETA ** 2) * precision * recall) / (BETA ** 2 * precision + recall);
}
