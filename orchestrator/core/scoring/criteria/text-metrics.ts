const WORD = String.raw`[\p{L}\p{N}\p{M}]`;
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]`;
// The bounds keep an endless word from overflowing the regex engine's stack.
const TOKEN = new RegExp(String.raw`[${WORD}&&${UNSPACED}]\p{M}{0,16}|[${WORD}--${UNSPACED}]{1,4096}`, 'gv');

/** Runs of letters and digits; in scripts that are written without spaces, single characters. */
export function tokenize(text: string): string[] {
  return text.toLowerCase().normalize('NFC').match(TOKEN) ?? [];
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
function sharedGrams(output: readonly string[], reference: readonly string[], longest: number): number[] {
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

/** ROUGE-n recall. */
export function rouge(output: string, reference: string, n: number): number {
  const wanted = tokenize(reference);
  if (wanted.length < n) return 0;
  return (sharedGrams(tokenize(output), wanted, n)[n - 1] ?? 0) / (wanted.length - n + 1);
}

/** BLEU-4, unsmoothed. */
export function bleu(output: string, reference: string): number {
  const given = tokenize(output);
  const wanted = tokenize(reference);
  if (given.length < 4) return 0;
  const shared = sharedGrams(given, wanted, 4);
  let product = 1;
  for (let n = 1; n <= 4; n++) product *= (shared[n - 1] ?? 0) / (given.length - n + 1);
  return Math.min(1, Math.exp(1 - wanted.length / given.length)) * product ** 0.25;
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
