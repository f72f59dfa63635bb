import { unescape as unescapeUrl } from 'node:querystring';
import { ResultService } from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Json } from '../../../../schemas/json.js';
import type { CallRecord } from '../../../../schemas/record.js';
import type { FailureGroup, Report } from '../../../../schemas/report.js';
import type { Connection } from '../connect.js';

const TIMEOUT_MS = 3000;
const QUOTE_LENGTH = 16;

/** A provider turned the request down. Only an executor's request is sure to hold no gold. */
const REFUSALS = {
  execution: /^(http-4\d\d|quota-exhausted|rate-limited)$/,
  evaluation: /^(http-40[134]|quota-exhausted|rate-limited)$/,
};

/**
 * What the service itself said of a failure's example. It counts as gold, so not everyone gets it. What is not a
 * terminal is often a log, which gets only a provider's refusal that quotes nothing of the sample.
 */
export async function findFailureMessage(
  { client }: Connection,
  { runId }: Report,
  { stage, variantId, code, exampleSampleId: sampleId }: FailureGroup,
): Promise<string | undefined> {
  const isLog = !process.stdout.isTTY;
  const isAnyJudgeFailure = code === 'judge-provider-failure';
  if (isLog && !isAnyJudgeFailure && !REFUSALS[stage].test(code)) return undefined;
  const sample = await client(ResultService)
    .getSample({ runId, sampleId }, { timeoutMs: TIMEOUT_MS })
    .catch(() => undefined);
  const error = sample?.trials
    .filter((trial) => trial.variantId === variantId)
    .flatMap(({ executionJson, callsJson }) => (stage === 'execution' ? (executionJson ?? []) : callsJson))
    .flatMap((json) => (JSON.parse(json) as CallRecord).attempts.flatMap(({ error }) => error ?? []))
    .find((error) => (error.code === code || isAnyJudgeFailure) && error.message);
  if (!sample || !error?.message || !isLog) return error?.message;
  const { sampleId: _, ...content } = JSON.parse(sample.sampleJson);
  // The status is ours, and "400" may be somebody's answer.
  const said = error.message.replace(/^HTTP \d+: /, '');
  return REFUSALS[stage].test(error.code) && !quotes(said, content) ? error.message : undefined;
}

/** Whether a message holds a stretch of a long value, or a short one as words of their own. */
function quotes(message: string, value: Json): boolean {
  if (value === null) return false;
  if (typeof value === 'object') return Object.values(value).some((part) => quotes(message, part));
  const [said, text] = [wordsOf(message.slice(0, 1000)), wordsOf(String(value))];
  if (text.length <= QUOTE_LENGTH) return text.trim() !== '' && said.includes(text);
  return Array.from({ length: said.length - QUOTE_LENGTH + 1 }).some((_, at) =>
    text.includes(said.slice(at, at + QUOTE_LENGTH)),
  );
}

/** The same however JSON or a URL has escaped the text. A word in another script counts letter by letter. */
function wordsOf(text: string): string {
  const plain = unescapeUrl(text)
    .replace(/\\u([\da-f]{4})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)))
    .replace(/\\[nrt]/g, ' ');
  return ` ${(plain.toLowerCase().match(/[a-z\d]+|\p{L}/gu) ?? []).join(' ')} `;
}
