// Outputs can be hostile, so each letter is judged by a short stretch of the text around it.

const NEAR = 60;
/** Alone, and so not in `I'm`, `B-cell`, `C++`, `e.g.` or `f(a)`. */
const LETTER = /(?<![a-z\d]|[a-z][-.'’(])[a-j](?![a-z\d+#]|[-.'’][a-z])/gi;

const DECLARED =
  /(?:(?<!(?:wrong|incorrect) )\b(?:answer|(?:correct|best|right|my) (?:option|choice))(?: (?:is|would be|must be)(?: (?:most )?likely| probably)?|["']?[:=>]| [-–])|\bI(?: would|'d)? (?:choose|pick|select)|\\boxed|####|答案[是为:：])[\s:"'([{]*(?:(?:option|choice|letter) \(?)?$/i;
const CONFIRMED =
  /^\)? is (?:correct|right|the (?:(?:correct|right|best) (?:answer|option|choice)|answer))\b/i;
const DENIED_BEFORE = /(?:\bnot|n't|\bnor|\bneither) (?:option |choice )?\(?$/i;
const DENIED_AFTER = /^\)? is(?: not|n't| wrong| incorrect)/i;
/** After a letter, these words show that it is no article or pronoun. */
const NOT_A_NOUN = /^ (?:or|and|is|because|since|as)\b/;
const LINK = /^[)}]?(?: ?[/&] ?|,? \(?(?:or|and|and\/or) (?:maybe |possibly )?)(?:option |\\boxed)?[({]?$/i;

interface Letter {
  letter: string;
  at: number;
  before: string;
  after: string;
}

function isWord({ letter, after }: Letter): boolean {
  if (NOT_A_NOUN.test(after)) return false;
  if (letter !== letter.toUpperCase()) return /^ +\S/.test(after);
  return /[AI]/.test(letter) && /^ +["'“‘]?[\p{L}\p{N}]/u.test(after);
}

const startsLine = ({ before }: Letter) => /(?:^|\n)[ "'([]*$/.test(before);

const isDeclared = ({ before }: Letter) => DECLARED.test(before);
const isOwnLine = ({ before, after }: Letter) =>
  /(?:^|\n)(?:A:)?[ "'([]*$/.test(before) && /^[ "')\].\r]*(?:\n|$)/.test(after);
/** After most words, as in "vitamin C", a letter is a part of a name. */
const isConfirmed = ({ before, after }: Letter) =>
  CONFIRMED.test(after) &&
  /(?:(?<![a-z] )|\b(?:option|choice|so|and|but|that|think|thus|therefore) )$/i.test(before);
function isLabel(found: Letter): boolean {
  const { letter, before, after } = found;
  if (after.startsWith(')') && (before.endsWith('(') || startsLine(found))) return true;
  if (letter !== letter.toUpperCase()) return false;
  if (startsLine(found) && /^(?:[.:,] | [-–] | because)/.test(after)) return true;
  return /(?:\b(?:option|choice|it is|it's) |\[)$/i.test(before);
}

function areLinked(text: string, a?: Letter, b?: Letter): boolean {
  if (!a || !b || b.at - a.at > NEAR || a.letter.toUpperCase() === b.letter.toUpperCase()) return false;
  if (DENIED_AFTER.test(b.after)) return false;
  const between = text.slice(a.at + 1, b.at);
  return LINK.test(between) || (/^\)?, ?\(?$/.test(between) && !/^\)? (?!or |and )\w/.test(b.after));
}

/** The option from A to J that a text chooses. `undefined` if it chooses none, or several. */
export function readChoice(written: string): string | undefined {
  const text = written
    .trim()
    .replace(/[（）Ａ-Ｊ]/g, (wide) => wide.normalize('NFKD'))
    .replace(/\\(?:text|math)[a-z]{0,4}\{([^{}]{0,200})\}/g, '$1')
    // Bold marks a letter as brackets do.
    .replace(/\*\*([A-J])\*\*/g, '($1)')
    .replace(/[*_`$]|\\[()[\]]/g, '');
  const letters = Array.from(text.matchAll(LETTER), ({ 0: letter, index: at }) => ({
    letter,
    at,
    before: text.slice(Math.max(0, at - NEAR), at),
    after: text.slice(at + 1, at + NEAR),
  })).filter((letter) => !isWord(letter));
  const offered = letters.filter(
    ({ before, after }) => !DENIED_BEFORE.test(before) && !DENIED_AFTER.test(after),
  );
  // From the plainest way to answer to the weakest. Only a declared answer can take back an earlier one.
  const ways = [
    offered.filter(isDeclared).slice(-1),
    ...[isOwnLine, isConfirmed, isLabel].map((way) => offered.filter(way)),
  ];
  const chosen = ways.find((found) => found.length > 0) ?? [];
  const last = chosen.at(-1);
  if (!last || new Set(chosen.map(({ letter }) => letter.toUpperCase())).size > 1) return undefined;
  const at = letters.indexOf(last);
  const isOneOfSeveral = areLinked(text, letters[at - 1], last) || areLinked(text, last, letters[at + 1]);
  return isOneOfSeveral ? undefined : last.letter.toUpperCase();
}
