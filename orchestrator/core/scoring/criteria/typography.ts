// Differences between texts that a reader does not see: the shape of quotes, and whitespace at the ends.

const APOSTROPHES = /[‘’‚‛ʼ＇]/g;
const QUOTES = /[“”„‟＂]/g;

export const straighten = (text: string) => text.replace(APOSTROPHES, "'").replace(QUOTES, '"');

const START = /(?<![\\[])\^/;
const END = /(?<!\\)\$/;
const SPACE_AT_START = /(?<![\\[])\^(\((\?:)?)*(\\[snrt]| )(?![*?])/;
const SPACE_AT_END = /(\\[snrt]| )\+?\)?([*+](?<=\).)|\{[\d,]+\})?\$/;

/** A pattern and a text without those differences, apart from any that the pattern asks about. */
export function forMatching(written: string, output: string): { pattern: string; text: string } {
  const pattern = written.replace(/(?<=\p{L})’(?=\p{L})/gu, "'");
  const namesShapes = straighten(pattern) !== pattern || /\\u\{?201[89a-f]/i.test(pattern);
  let text = /['"]/.test(pattern) && !namesShapes ? straighten(output) : output;
  if (START.test(pattern) && !SPACE_AT_START.test(pattern)) text = text.trimStart();
  if (END.test(pattern) && !SPACE_AT_END.test(pattern)) text = text.trimEnd();
  return { pattern, text };
}
