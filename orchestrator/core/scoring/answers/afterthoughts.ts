// What follows an answer and holds numbers of its own: citations, asides and corrections.
// Outputs can be hostile, so every repetition here that could be retried is bounded.

export interface Span {
  start: number;
  end: number;
}

const CITATION = String.raw`[\[【]\^?\d{1,2}(?:[,–-] ?\d{1,2}){0,9}[\]】]`;
const REMARK = String.raw`note\b|n\.?b\b|p\.?s\b|sources?:|references?:|confidence\b|let me know|this assumes`;
const ASIDE = new RegExp(
  [
    String.raw`(?<=^|\n)${CITATION}:? [^\n]+`,
    String.raw`(?<=[^\n])${CITATION}`,
    String.raw`(?<=\s)\((?:[^()\n]|\([^()\n]{0,99}\)){1,300}\)`,
    String.raw`(?<=(?:\n|[.!] )[*_ ]{0,3})(?:${REMARK})[^\n]*`,
    String.raw`, (?:assuming|based on|since|because)\b[^\n.]*(?:\.\d[^\n.]*){0,9}`,
  ].join('|'),
  'gi',
);
/** What stands in brackets after these is the point of its sentence. */
const LEADS_IN =
  /(?:[=:*/×+-]|\b(?:is|are|was|be|equals?|gives?|gets?|makes?|choose|pick|option|of|to))\s*$/i;
const CONCLUDES =
  /=|\*\*-?\d|\b(?:so|thus|therefore|hence|total|(?:al)?together|in all|i\.e|that is|which is|answer)\b/i;
const STATES_A_NUMBER = /\b(?:is|are|gives?|makes?|needs?|leaves?|left with) [*-]{0,3}\d/i;
/** It opens a clause, or stands before a number. "She actually sells 9" doubts nothing. */
const ACTUALLY = String.raw`(?:(?<![a-z] )|(?:but|oh|well|no|wait) )actually\b|actually(?= -?\d)`;
const SECOND_THOUGHT = new RegExp(
  String.raw`\b(?:wait[,.!…—]|${ACTUALLY}|sorry\b(?! if)|correction\b|i meant?\b|oops\b|hmm[,.]? no\b|on second thought|make that\b|no,)`,
  'i',
);
const RETRACTION =
  /\b(?:(?:that|this)(?:['’]s| is| was) (?:wrong|incorrect|not right)|scratch that|my mistake|i made an? (?:mistake|error))/i;

/** What stands right before the number that a correction gives. */
export const CORRECTED =
  /(?:\bit(?:['’]s| is)|should be|i meant?|make that|correction:)(?: actually)?[ *]{1,3}$/i;

export const concludes = (text: string) => CONCLUDES.test(text);
export const retracts = (text: string) => RETRACTION.test(text);

/** Where a text starts to doubt what came before it, or -1. */
export function findSecondThought(text: string): number {
  const places = [SECOND_THOUGHT, RETRACTION].map((pattern) => text.search(pattern)).filter((at) => at >= 0);
  return places.length > 0 ? Math.min(...places) : -1;
}

/** Whether a doubt was answered with a yes, and not raised again. */
export function reassures(text: string): boolean {
  const yes = text.search(/\b(?:right|correct)\? {0,2}yes\b/i);
  return yes >= 0 && findSecondThought(text.slice(yes)) < 0;
}

/**
 * Leaves out the numbers of the asides that close a text. `kept` counts those before, and `end` is where the
 * asides begin. `isInDoubt` if one of them could as well be the answer.
 */
export function findClosingAsides(text: string, numbers: readonly Span[]) {
  const asides = Array.from(text.matchAll(ASIDE), ({ 0: found, index }) => ({ found, start: index })).filter(
    ({ found, start }) =>
      !/^[([【]/.test(found) ||
      !LEADS_IN.test(
        text
          .slice(Math.max(0, start - 12), start)
          .split('\n')
          .at(-1) ?? '',
      ),
  );
  let [kept, end, isInDoubt] = [numbers.length, text.length, false];
  for (const { found, start } of asides.reverse()) {
    const last = () => numbers[kept - 1]?.start ?? -1;
    if (last() >= start + found.length) break;
    if (last() < start) continue;
    while (last() >= start) kept--;
    end = start;
    // In "It pays well (18 dollars)", and in "eighteen (18)", no number of the sentence is being explained.
    const between = text.slice(numbers[kept - 1]?.end ?? 0, start);
    const isAdrift = /^[(,]/.test(found) && /[.!?\n]\s*[^\s.!?*][^.!?\n]{0,300}$/.test(between.slice(-300));
    isInDoubt ||=
      concludes(found) || STATES_A_NUMBER.test(found) || isAdrift || /^\([^a-z +*/×]+\)$/i.test(found);
  }
  // With no other number, only a citation is surely not the answer.
  if (kept === 0 && !/[[【]/.test(text.charAt(end)))
    return { kept: numbers.length, end: text.length, isInDoubt: false };
  return { kept, end, isInDoubt };
}
