// Replies can be hostile, so every pattern here runs in linear time.
import type { JsonObject } from '../../../../schemas/json.js';
import { closesReasoning, opensReasoning, splitReasoning } from '../../../../schemas/reasoning.js';
import { type Gap, invalid, isGap } from '../observation.js';
import { parseLoosely } from './loose-json.js';

/** How a verdict starts, and a key of one in JSON, escaped JSON or YAML. */
const SCORES = {
  opening: /\{\s*"(?:scores|reasoning)"\s*:/,
  key: /\b(?:scores?|metricId)\\{0,8}["']\s{0,8}:|\bscores:\s{0,8}\[/i,
};
const SCORE_IN_PROSE = /\bscore[*\s]{0,8}:[*\s]{0,8}(\d+(?:\.\d+)?)/gi;
const OPEN_JSON = /(?:[[{]|[{,]\s{0,64}"\w{1,64}":)$/;
const FENCE = '```';

export const MALFORMED = invalid('judge-response-malformed-json');
const CUT_OFF = invalid('judge-response-cut-off');
export const AMBIGUOUS = invalid('judge-response-ambiguous');

type Found = { verdict: JsonObject; scoresInProse: number[] };

/** The one verdict that ends a reply: bare or fenced, after reasoning or none. */
export function findVerdict(reply: string, judgedText: string, shape = SCORES): Found | Gap {
  const { answer, isUnopened } = splitReasoning(reply);
  const found = answer === undefined ? CUT_OFF : verdictEnding(answer, shape);
  if (!isUnopened) return found;
  // A closing tag alone may be quoted from the judged text, or stand in the verdict's own reason.
  return isGap(found) || closesReasoning(judgedText) ? verdictEnding(reply, shape) : found;
}

function verdictEnding(text: string, { opening, key }: typeof SCORES): Found | Gap {
  const start = text.search(opening);
  if (start < 0) return text.includes('{') ? MALFORMED : invalid('judge-response-non-json');
  const end = endOfObject(text, start);
  if (typeof end !== 'number') return end;

  const before = text.slice(0, start).trimEnd();
  const after = text.slice(end).trim();
  // Whatever follows a verdict may take it back.
  if (key.test(before) || (after !== '' && after !== FENCE)) return AMBIGUOUS;
  const fenceIsOpen = after === '' && before.split(FENCE).length % 2 === 0;
  if (fenceIsOpen || OPEN_JSON.test(before) || opensReasoning(before)) return CUT_OFF;
  const scoresInProse = Array.from(before.matchAll(SCORE_IN_PROSE), ([, score]) => Number(score));
  const verdict = parseLoosely(text.slice(start, end));
  return verdict ? { verdict, scoresInProse } : MALFORMED;
}

/** Also refuses a repeated key, of which `JSON.parse` would silently keep the last. */
function endOfObject(text: string, start: number): number | Gap {
  const keysByDepth: Set<string>[] = [];
  let lastString = '';
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') {
      const from = at++;
      while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
      lastString = text.slice(from + 1, at);
    } else if (character === ':') {
      const keys = keysByDepth.at(-1);
      // An escape could spell one key in two ways, and no key of a verdict needs one.
      if (lastString.length > 64 || lastString.includes('\\')) return MALFORMED;
      if (keys?.has(lastString)) return AMBIGUOUS;
      keys?.add(lastString);
    } else if (character === '{') {
      if (keysByDepth.push(new Set()) > 8) return MALFORMED;
    } else if (character === '}') {
      keysByDepth.pop();
      if (keysByDepth.length === 0) return at + 1;
    }
  }
  return CUT_OFF;
}
