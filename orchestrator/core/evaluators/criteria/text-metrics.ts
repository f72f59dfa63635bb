const WORD = String.raw`[\p{L}\p{N}\p{M}]`;
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]`;
// The bounds keep an endless word from overflowing the regex engine's stack.
const TOKEN = new RegExp(String.raw`[${WORD}&&${UNSPACED}]\p{M}{0,16}|[${WORD}--${UNSPACED}]{1,4096}`, 'gv');

/** Runs of letters and digits; in scripts that are written without spaces, single characters. */
export function tokenize(text: string): string[] {
  return text.toLowerCase().normalize('NFC').match(TOKEN) ?? [];
}

function sharedGrams(output: readonly string[], reference: readonly string[], n: number): number {
  const unused = new Map<string, number>();
  for (let end = n; end <= reference.length; end++) {
    const gram = reference.slice(end - n, end).join(' ');
    unused.set(gram, (unused.get(gram) ?? 0) + 1);
  }
  let shared = 0;
  for (let end = n; end <= output.length; end++) {
    const gram = output.slice(end - n, end).join(' ');
    const left = unused.get(gram);
    if (!left) continue;
    unused.set(gram, left - 1);
    shared++;
  }
  return shared;
}

/** ROUGE-n recall. */
export function rouge(output: string, reference: string, n: number): number {
  const wanted = tokenize(reference);
  return wanted.length < n ? 0 : sharedGrams(tokenize(output), wanted, n) / (wanted.length - n + 1);
}

/** BLEU-4, unsmoothed. */
export function bleu(output: string, reference: string): number {
  const given = tokenize(output);
  const wanted = tokenize(reference);
  if (given.length < 4) return 0;
  let product = 1;
  for (let n = 1; n <= 4; n++) product *= sharedGrams(given, wanted, n) / (given.length - n + 1);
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
