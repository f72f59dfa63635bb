// Outputs can be hostile, so every repetition here that could be retried is bounded.
import { must } from '../../plan/checks.js';
import {
  CORRECTED,
  concludes,
  findClosingAsides,
  findSecondThought,
  reassures,
  retracts,
  type Span,
} from './afterthoughts.js';

/** Exact, so that long integers and the edge of a tolerance are not left to rounding. */
export interface Fraction {
  top: bigint;
  bottom: bigint;
}

interface Found extends Span {
  text: string;
}

const DECIMAL = String.raw`(?:(?:\d{1,3}(?:,\d{3}){1,99}(?!\d)|\d+)(?:\.\d+)?|(?<!\.)\.\d+)(?:e[-+]?\d{1,3}(?!\d))?`;
/** Not the digits of a name or a unit, such as `H2O` or `cm^2`. A dash after a word or a number is no sign. */
const NUMBER = new RegExp(
  String.raw`(?:(?<![a-z\d)%])-)?(?<![a-z\d]|[a-z]\^\{?)(?:\d{1,9} (?=\d{1,9}/\d))?${DECIMAL}(?: ?/ ?${DECIMAL})?`,
  'gi',
);
const MAX_LENGTH = 400;
/** How much of the text on each side of a number is looked at. */
const NEAR = 60;

const DECLARED =
  /(?:\b(?:(?:final|correct|numeric)_)?answer(?: is|\s{0,2}["']?[:=>])|答案[是为:：])[\s:*"'`([{]*(?:(?:about|approximately) \**)?$/i;
const LABELLED_LINE = /(?:####|(?:^|\n)A:)[ *]*$/;
/** After this, the "A:" was a name. */
const NEXT_LABEL = /^[^\n]*\n+B:/;
const LINE_END = /^[ .%*\r]*(?:\n|$)/;
const UNIT_AND_LINE_END = /^(?: [a-z]{1,20}){1,4}[ .*\r]*(?:\n|$)/i;
/** A model that was shown examples may go on to ask and answer another. */
const NEXT_QUESTION = /(?<=(?:####[ *]{0,5}-?\.?\d|(?:^|\n)A:)[^\n]{0,300}\n{1,9})Q(?:uestion)?:/;
const FINAL_SENTENCE = /\bfinal answer\*{0,2}:[\s*]{0,9}([^\n]{1,300})/gi;
/** As in "Answer: 16 eggs minus 7 is 9", where the working only begins. */
const WORKING_AFTER =
  /^(?: [a-z]{1,20}){0,3} (?:minus|plus|times|multiplied by|divided by|[+*×÷/x]|-(?= \d[^\n=]{0,40}=)) \d/i;
const OPERATOR = String.raw`[+×÷^√±π]|\\(?:times|cdot|div|sqrt|frac|pi|pm)\b`;
const OPERATOR_BEFORE = /(?:[\w)] ?[+/]|[×÷^√±]|\\(?:sqrt|frac|pm)|\bnot)[ ({*]*$/;
const OPERATOR_AFTER = new RegExp(`^(?:[²³⁰¹⁴-⁹]| ?(?:${OPERATOR}|=))`);
/** What makes two numbers a sum, a range, a time or a pair of guesses. */
const LINK = new RegExp(
  String.raw`^(?:[.,: ]?|[%)}]? ?(?:[-–*/x]|${OPERATOR}) ?[({]?|[%*})]* (?:and|to) [*({]*|[%*})]*(?: [a-z]+)?,? \(?or (?:maybe |possibly )?[*({]*)$`,
  'i',
);
const UNIT = /^[%°.]?(?: [^\\]*)?$/;
const BOX = '\\boxed{';

/** One spelling for what LaTeX, Unicode and currencies write in many. */
function plain(text: string): string {
  return text
    .replace(/[¼-¾⅐-⅞]/g, (sign) => ` ${sign.normalize('NFKD').replace('⁄', '/')}`)
    .replace(/[０-９]/g, (digit) => digit.normalize('NFKD'))
    .replace(/(?<=(?:\bis|[:=]) )negative (?=\d)/gi, '-')
    .replace(/−|(?<![\w%])–(?=\d)/g, '-')
    .replace(/(?<=\d)(?:\{,\}|,?\\[,!]|[\u00a0\u2009\u202f])(?=\d{3}(?!\d))/g, ',')
    .replace(/(?<=-)\\?\p{Sc} /gu, '')
    .replace(/\\?\p{Sc}|\^\\circ|\^\{\\circ\}|\\[()[\]!]|\\(?=%)/gu, '')
    .replace(/\\(?:text|math)[a-z]{0,4}\{([^{}]{0,200})\}/g, ' $1')
    .replace(/\\[, ;]/g, ' ')
    .replace(/(\d?) ?\\[dt]?frac(?:\{(-?[\d.,]{1,99})\}|(\d))(?:\{([\d.,]{1,99})\}|(\d))/g, '$1 $2$3/$4$5')
    .replace(/(?<![\w)] ?)- (?=[\d.]{1,99}\/)/g, '-')
    .replace(/ {2,}/g, ' ');
}

function numbersIn(text: string): Found[] {
  return Array.from(text.matchAll(NUMBER), ({ 0: found, index }) => ({
    start: index,
    end: index + found.length,
    text: found,
  }));
}

export function toFraction(text: string): Fraction | undefined {
  if (text.length > MAX_LENGTH) return undefined;
  const [, sign, whole = '0', above = '', below = '1'] =
    /^(-?)(?:(\d+) (?=\d))?([^ /]+)(?: ?\/ ?(.+))?$/.exec(text.replaceAll(',', '')) ?? [];
  const [a, b] = [decimal(above), decimal(below)];
  const bottom = a.bottom * b.top;
  const top = BigInt(whole) * bottom + a.top * b.bottom;
  return bottom === 0n ? undefined : { top: sign ? -top : top, bottom };
}

function decimal(text: string): Fraction {
  const [digits = '', exponent = 0] = text.split(/e/i);
  const [whole = '', places = ''] = digits.split('.');
  const shift = Number(exponent) - places.length;
  const [top, power] = [BigInt(whole + places), 10n ** BigInt(Math.abs(shift))];
  return shift < 0 ? { top, bottom: power } : { top: top * power, bottom: 1n };
}

function isSame(a: Found, b: Found): boolean {
  const [x, y] = [toFraction(a.text), toFraction(b.text)];
  return !!x && !!y && x.top * y.bottom === y.top * x.bottom;
}

/** Where the box that opens at `start` closes, or -1. */
function endOfBox(text: string, start: number): number {
  for (let at = start + BOX.length, depth = 1; at < text.length; at++) {
    if (text[at] === '{') depth++;
    else if (text[at] === '}' && --depth === 0) return at;
  }
  return -1;
}

/** The number that a text gives as its answer, in plain digits. `undefined` if it gives none, or several. */
export function readNumber(written: string): string | undefined {
  const [text = ''] = plain(written).split(NEXT_QUESTION, 1);
  const numbers = numbersIn(text);
  const before = ({ start }: Found) => text.slice(Math.max(0, start - NEAR), start);
  const after = ({ end }: Found) => text.slice(end, end + NEAR);
  const linkOf = (a?: Found, b?: Found) => {
    if (!a || !b || b.start - a.end > NEAR) return undefined;
    const between = text.slice(a.end, b.start).replace('\\boxed', '');
    const isList = /^\}?, \{?$/.test(between) && /^(?:\}|,| or | and |[.)\]]?\s*$)/.test(after(b));
    return isList || LINK.test(between) ? between : undefined;
  };
  const isWorking = (number: Found, at: number) =>
    OPERATOR_AFTER.test(after(number)) ||
    WORKING_AFTER.test(after(number)) ||
    /^ ?[-*/x] ?\(?$/.test(linkOf(number, numbers[at + 1]) ?? '');

  let at = numbers.findLastIndex(
    (number, index) =>
      (DECLARED.test(before(number)) &&
        !isWorking(number, index) &&
        !/^[.)] \S.*\n+\d[.)] /.test(after(number))) ||
      (LABELLED_LINE.test(before(number)) &&
        !NEXT_LABEL.test(after(number)) &&
        (LINE_END.test(after(number)) || UNIT_AND_LINE_END.test(after(number)))),
  );
  const box = text.lastIndexOf(BOX);
  if (box > (numbers[at]?.start ?? -1)) {
    const end = endOfBox(text, box);
    const from = Math.max(box + BOX.length, text.lastIndexOf('=', end) + 1);
    at = numbers.findIndex(({ start }) => start >= from);
    const first = numbers[at];
    if (!first || first.end > end || (numbers[at + 1]?.start ?? end) < end) return undefined;
    // Anything but a unit beside it makes it part of a formula.
    if (text.slice(from, first.start).trim() || !UNIT.test(text.slice(first.end, end))) return undefined;
  } else if (at < 0) at = inFinalSentence(text, numbers) ?? beforeAsides(text, numbers);
  else if (mayOpenWorking(text, numbers, at)) return undefined;

  at = asCorrected(text, numbers, at);
  const number = numbers[at];
  if (!number || !toFraction(number.text)) return undefined;
  if (OPERATOR_BEFORE.test(before(number)) || OPERATOR_AFTER.test(after(number))) return undefined;
  const [previous, next] = [numbers[at - 1], numbers[at + 1]];
  const clashes = (other: Found | undefined, link: string | undefined) =>
    other && link !== undefined && !(/\bor\b/i.test(link) && isSame(number, other));
  if (clashes(previous, linkOf(previous, number)) || clashes(next, linkOf(number, next))) return undefined;
  return number.text.replaceAll(',', '');
}

const isLastAlike = (numbers: Found[], at: number) => isSame(must(numbers[at]), must(numbers.at(-1)));

/** "A: 16 eggs" is no answer if the lines after it work out another. */
function mayOpenWorking(text: string, numbers: Found[], at: number): boolean {
  const { start, end } = must(numbers[at]);
  const rest = text.slice(end);
  return (
    /A:[ *]*$/.test(text.slice(Math.max(0, start - NEAR), start)) &&
    concludes(rest) &&
    findSecondThought(rest) < 0 &&
    !isLastAlike(numbers, at)
  );
}

function beforeAsides(text: string, numbers: Found[]): number {
  const { kept, end, isInDoubt } = findClosingAsides(text, numbers);
  const at = lastOrBold(text.slice(0, end), numbers.slice(0, kept));
  return isInDoubt && at >= 0 && !isLastAlike(numbers, at) ? -1 : at;
}

/** After second thoughts: the number that they put in the answer's place, the answer if they end on it, or else -1. */
function asCorrected(text: string, numbers: Found[], at: number): number {
  const from = numbers[at]?.end ?? text.length;
  const doubt = findSecondThought(text.slice(from));
  if (doubt < 0) return at;
  const before = ({ start }: Found) => text.slice(Math.max(0, start - NEAR), start);
  const last = numbers.findLastIndex(
    (each) => each.start > from + doubt && !/\bnot[ *]+$/.test(before(each)),
  );
  const number = numbers[last];
  if (!number) return retracts(text.slice(from)) || must(numbers.at(-1)).start > from + doubt ? -1 : at;
  if (retracts(text.slice(number.end))) return -1;
  const answer = must(numbers[at]);
  const isDenied = (each: Found) =>
    isSame(each, answer) &&
    (/\bnot[ *]+$/.test(before(each)) ||
      /^ (?:is|was) (?:wrong|incorrect|not)\b/i.test(text.slice(each.end, each.end + NEAR)));
  // A check of the working also says "it is 2", but after a question or other numbers, or in mid-sentence.
  const isCorrection =
    CORRECTED.test(before(number)) &&
    !/\?|check|verif|recount|confirm/i.test(text.slice(from + doubt, number.start)) &&
    !/^(?: (?!not\b|instead\b)[a-z]+){3}/i.test(text.slice(number.end, number.end + NEAR)) &&
    numbers.slice(at, last).every((each) => each.start < from + doubt || isDenied(each));
  if (isCorrection || isSame(number, answer)) return last;
  const rest = text.slice(from + doubt);
  return reassures(rest) && !concludes(rest) ? at : -1;
}

/** After "Final answer:", the one number of that line, its result or the one in bold. -1 if that leaves several. */
function inFinalSentence(text: string, numbers: Found[]): number | undefined {
  const match = [...text.matchAll(FINAL_SENTENCE)].at(-1);
  if (!match) return undefined;
  const end = match.index + match[0].length;
  const upTo = numbers.filter(({ start }) => start < end);
  const count = upTo.filter(({ start }) => start > match.index).length;
  // With numbers on later lines, this one was working, or has been taken back, unless a bold one answers.
  if (count === 0 || (upTo.length < numbers.length && !/\*\*-?\d/.test(match[1] ?? ''))) return undefined;
  return count === 1 || /=|\*\*-?\d/.test(match[1] ?? '') ? lastOrBold(text.slice(0, end), upTo) : -1;
}

/** "He pays **64** for the 16 glasses" answers 64. */
function lastOrBold(text: string, numbers: Found[]): number {
  const last = numbers.length - 1;
  const lineStart = text.lastIndexOf('\n', numbers[last]?.start) + 1;
  const bold = Array.from(text.slice(lineStart).matchAll(/\*\*[^*\n]{1,200}\*\*/g)).filter(([span]) =>
    /^\*\*-?\.?\d[^:]*$/.test(span),
  );
  const [only] = bold;
  if (!only || bold.length > 1 || text.includes('=', lineStart + only.index)) return last;
  return numbers.findIndex(({ start }) => start > lineStart + only.index);
}
