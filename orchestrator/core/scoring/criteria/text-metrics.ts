const WORD = String.raw`[\p{L}\p{N}\p{M}]`;
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]`;
// The bounds keep an endless word from overflowing the regex engine's stack.
const CHARACTER = String.raw`[${WORD}&&${UNSPACED}]\p{M}{0,16}`;
const TOKEN = new RegExp(
  String.raw`${CHARACTER}|[[\p{L}\p{N}]--${UNSPACED}][${WORD}--${UNSPACED}]{0,4095}`,
  'gv',
);
const SYMBOL = /\p{RI}{2}|\S[\p{M}\p{Emoji_Modifier}]{0,16}/gu;
const UNSPACED_CHARACTER = new RegExp(CHARACTER, 'gv');
const LETTER_OR_DIGIT = /[\p{L}\p{N}]/u;

/** Runs of letters and digits; in scripts that are written without spaces, single characters. */
export function tokenize(text: string): string[] {
  return text.toLowerCase().normalize('NFC').match(TOKEN) ?? [];
}

const symbolsOf = (text: string): string[] => text.normalize().match(SYMBOL) ?? [];

/** What stands between spaces. In scripts that are written without them, each character is a word. */
export function countWords(text: string): number {
  let count = 0;
  for (const [run] of text.matchAll(/\S+/g)) {
    const between = run.split(UNSPACED_CHARACTER);
    const characters = between.length - 1;
    count +=
      characters === 0 ? 1 : characters + between.filter((piece) => LETTER_OR_DIGIT.test(piece)).length;
  }
  return count;
}

const ENTITIES = Object.entries({ '&quot;': '"', '&amp;': '&', '&lt;': '<', '&gt;': '>' });
/** ASCII's signs other than `'`, `,`, `-` and `.`, and the punctuation and wide forms of East Asian text. */
const SIGN = /[!-&(-+/:-@[-`{-~\u3001-\u303f\uff01-\uff65]/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: sacrebleu splits at what Python calls whitespace
const NOT_SPACE = /[^\p{White_Space}\x1c-\x1f]+/gu;

export const splitAtSpaces = (text: string): string[] => text.match(NOT_SPACE) ?? [];

/** The `13a` tokens of WMT's scoring script, which keep case and signs, with unspaced scripts by character. */
function tokenizeForBleu(text: string): string[] {
  let line = text.normalize().trimEnd().replaceAll('<skipped>', '').replaceAll('-\n', '');
  for (const [entity, sign] of ENTITIES) line = line.replaceAll(entity, sign);
  return splitAtSpaces(
    ` ${line} `
      .replace(UNSPACED_CHARACTER, ' $& ')
      .replace(SIGN, ' $& ')
      // A point or a comma stays only between two digits.
      .replace(/(\D)([.,])/g, '$1 $2 ')
      .replace(/([.,])(\D)/g, ' $1 $2')
      .replace(/(\d)-/g, '$1 - '),
  );
}

const UNSHARED = -1;

/** Numbers the reference's keys from 0, and gives the output's the same numbers. */
function numbered<Key>(output: readonly Key[], reference: readonly Key[]) {
  const ids = new Map<Key, number>();
  for (const key of reference) if (!ids.has(key)) ids.set(key, ids.size);
  const idOf = (key: Key) => ids.get(key) ?? UNSHARED;
  return { given: output.map(idOf), wanted: reference.map(idOf), size: ids.size };
}

/** For each length up to `longest`, how many of the output's n-grams each match their own in the reference. */
export function sharedGrams(
  output: readonly string[],
  reference: readonly string[],
  longest: number,
): number[] {
  const words = numbered(output, reference);
  const counts: number[] = [];
  for (let grams = words, n = 1; ; n++) {
    const unused = new Array<number>(grams.size).fill(0);
    for (const id of grams.wanted) unused[id] = (unused[id] ?? 0) + 1;
    let shared = 0;
    for (const id of grams.given) {
      const left = id === UNSHARED ? 0 : unused[id];
      if (!left) continue;
      unused[id] = left - 1;
      shared++;
    }
    counts.push(shared);
    if (n >= longest || shared === 0) return counts;
    // A gram and the word after it make one number, which is far cheaper to look up than their text.
    const extend = (side: 'given' | 'wanted') =>
      grams[side].slice(0, -1).map((id, at) => {
        const next = words[side][at + n] ?? UNSHARED;
        return id === UNSHARED || next === UNSHARED ? UNSHARED : id * words.size + next;
      });
    grams = numbered(extend('given'), extend('wanted'));
  }
}

/** ROUGE-n recall. A reference of under `n` tokens is one gram, and one without words counts by symbol. */
export function rouge(output: string, reference: string, n: number): number {
  const split = LETTER_OR_DIGIT.test(reference) ? tokenize : symbolsOf;
  const wanted = split(reference);
  const length = Math.min(n, wanted.length);
  return (sharedGrams(split(output), wanted, length)[length - 1] ?? 0) / (wanted.length - length + 1);
}

/** Sentence BLEU, from 0 to 1, with sacrebleu's defaults: exponential smoothing and effective order. */
export function bleu(output: string, reference: string): number {
  const given = tokenizeForBleu(output);
  const wanted = tokenizeForBleu(reference);
  const order = Math.min(4, given.length);
  const shared = sharedGrams(given, wanted, order);
  if (!shared[0]) return 0;
  let product = 1;
  let smoothed = 1;
  for (let n = 1; n <= order; n++) {
    if (!shared[n - 1]) smoothed /= 2;
    product *= (shared[n - 1] || smoothed) / (given.length - n + 1);
  }
  return Math.min(1, Math.exp(1 - wanted.length / given.length)) * product ** (1 / order);
}

const MAX_STEPS = 10_000_000;

/**
 * Whether at most `limit` edits turn one text into the other, or `undefined` if that costs too much to find
 * out. Ukkonen's diagonal method: the work grows with the square of the distance, not of the length.
 */
export function withinEditDistance(a: string, b: string, limit: number): boolean | undefined {
  if (Math.abs(a.length - b.length) > limit) return false;
  if (Math.max(a.length, b.length) <= limit) return true;
  const middle = Math.min(Math.floor(limit), Math.ceil(Math.sqrt(MAX_STEPS))) + 1;
  // For each diagonal, how far into `a` the edits so far can reach.
  const reach = new Int32Array(2 * middle + 1).fill(-1);
  let steps = -a.length;
  for (let edits = 0; edits < middle; edits++) {
    let below = -1;
    for (let diagonal = Math.max(-edits, -a.length); diagonal <= Math.min(edits, b.length); diagonal++) {
      const here = reach[middle + diagonal] ?? -1;
      const above = reach[middle + diagonal + 1] ?? -1;
      const end = Math.min(a.length, b.length - diagonal);
      const start = Math.min(Math.max(below, here + 1, above + 1), end);
      let at = start;
      while (at < end && a.charCodeAt(at) === b.charCodeAt(at + diagonal)) at++;
      if (at === a.length && at + diagonal === b.length) return true;
      steps += at - start + 1;
      if (steps > MAX_STEPS) return undefined;
      below = here;
      reach[middle + diagonal] = at;
    }
  }
  return middle > limit ? false : undefined;
}
