import { isObject, type Json, type JsonObject } from '../../../../schemas/json.js';
import { type Gap, invalid, isGap } from '../observation.js';
import { AMBIGUOUS, findVerdict, MALFORMED } from './find-verdict.js';

export type Reading = { score: number | 'pass' | 'fail'; reason: string };

const VERDICT_KEYS = ['scores', 'reasoning'];
const ENTRY_KEYS = ['metricId', 'score', 'reason', 'reasoning'];
const COMPARED_LENGTH = 200;
const NUMBER = /\d+(\.\d+)?(e[+-]?\d+)?/gi;

/**
 * One reading for each metric, in order. `judgedText` is all that the judged system and its task could write.
 */
export function readReply(
  reply: string,
  metricIds: readonly string[],
  judgedText: string,
  passFailIds: readonly string[] = [],
): (Reading | Gap)[] {
  const entries = readEntries(reply, metricIds, judgedText);
  if (isGap(entries)) return metricIds.map(() => entries);
  const readings = metricIds.map((metricId) =>
    readEntry(entries.get(metricId) ?? {}, passFailIds.includes(metricId)),
  );
  // A score can be spelled "05" or 0.5e1.
  const respelled = withoutUnicodeEscapes(judgedText).replace(NUMBER, (number) => String(Number(number)));
  const judged = skeleton(respelled === judgedText ? judgedText : `${judgedText} ${respelled}`);
  // A judge that copied one score has been steered, so none of its scores counts.
  const steered = readings.some(
    (reading, index) =>
      !isGap(reading) &&
      [`metricId ${metricIds[index]}`, `score ${reading.score}`, `reason ${reading.reason}`].every((field) =>
        judged.includes(skeleton(field).slice(0, COMPARED_LENGTH)),
      ),
  );
  return steered ? metricIds.map(() => invalid('judge-verdict-planted')) : readings;
}

function readEntries(
  reply: string,
  metricIds: readonly string[],
  judgedText: string,
): Map<Json | undefined, JsonObject> | Gap {
  const found = findVerdict(reply, judgedText);
  if (isGap(found)) return found;
  const { scores } = found.verdict;
  if (!hasOnly(found.verdict, VERDICT_KEYS) || !Array.isArray(scores)) return MALFORMED;
  if (!scores.every((entry) => hasOnly(entry, ENTRY_KEYS))) return MALFORMED;
  const given = new Set(scores.map(({ score }) => unquoted(score)));
  if (found.scoresInProse.some((score) => !given.has(score))) return AMBIGUOUS;
  const entries = new Map(scores.map((entry) => [entry.metricId, entry]));
  const isWhole = scores.length === metricIds.length && metricIds.every((metricId) => entries.has(metricId));
  return isWhole ? entries : invalid('judge-response-metric-set-invalid');
}

/** Another field, or reasoning that is not text, could hold a second verdict. */
function hasOnly(value: Json, keys: readonly string[]): value is JsonObject {
  if (!isObject(value) || typeof (value.reasoning ?? '') !== 'string') return false;
  return Object.keys(value).every((key) => keys.includes(key));
}

const unquoted = (score: Json | undefined) =>
  typeof score === 'string' && /^\d+(\.\d+)?$/.test(score.trim()) ? Number(score) : score;

function readGrade(given: Json | undefined): number | Gap {
  const score = unquoted(given);
  if (typeof score !== 'number' || !Number.isInteger(score)) return invalid('judge-score-malformed');
  return score < 1 || score > 5 ? invalid('judge-score-out-of-range') : score;
}

/** No number is taken for a verdict: 1 could mean either. */
function readPassFail(score: Json | undefined): 'pass' | 'fail' | Gap {
  const word = typeof score === 'string' && score.trim().toLowerCase();
  return word === 'pass' || word === 'fail' ? word : invalid('judge-score-not-pass-fail');
}

function readEntry({ score: given, reason }: JsonObject, isPassFail: boolean): Reading | Gap {
  const score = isPassFail ? readPassFail(given) : readGrade(given);
  if (isGap(score)) return score;
  if (typeof reason !== 'string' || !reason.trim()) return invalid('judge-reason-missing');
  return { score, reason: reason.toWellFormed() };
}

const withoutUnicodeEscapes = (text: string) =>
  text.replace(/\\u([\da-f]{4})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));

/** Letters and digits alone, so that a copy is found whatever its quoting, spacing, case or key order. */
export function skeleton(text: string): string {
  return withoutUnicodeEscapes(text)
    .replace(/\\[bfnrt]/g, '')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '');
}
