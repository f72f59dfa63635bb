// What an endpoint's response says. Whatever may not be the system's answer is a failure, and not a low score.
import type { ExecuteReply } from '../../schemas/calls.js';
import { type Json, resolvePointer, tryParseJson } from '../../schemas/json.js';
import type { Mask } from '../common/mask.js';
import { findPriceList } from '../common/price-list.js';
import { hintsAtError, reportsError, stopFailure, stopReasonOf } from './ending.js';
import { parseStream } from './events.js';
import type { HttpOptions } from './options.js';
import { isSuccess, providerFailure, type Response, statusFailure } from './send.js';
import { readStream } from './stream.js';
import { findOutput, settleReasoning, type ThoughtfulReply } from './thoughts.js';
import { readCounts } from './usage.js';

export function readReply(response: Response, options: HttpOptions, mask: Mask): ExecuteReply {
  return settleReasoning(readResponse(response, options, mask), options);
}

function readResponse(response: Response, options: HttpOptions, mask: Mask): ThoughtfulReply {
  const { text, headers } = response;
  const { responseFormat = 'json' } = options;
  if (!isSuccess(response)) {
    const isProviders = response.status >= 500 && findPriceList(options.endpoint) !== undefined;
    return { failure: (isProviders ? providerFailure : statusFailure)(response, mask) };
  }
  const stream = responseFormat !== 'raw' && parseStream(response);
  if (stream) return readStream(stream, options, mask);
  const fail = (code: string, cause: string) => ({ failure: { code, message: mask(`${cause}: ${text}`) } });
  if (responseFormat !== 'json') {
    if (!options.output && options.trace === undefined && !options.usage) return { output: text };
    return fail(
      'response-invalid',
      'The response is no stream, so has no events to point into (for JSON, remove responseFormat)',
    );
  }

  const exact = tryParseJson(text);
  const body = exact ?? tryParseJson(text, JSON.parse);
  // The plain text "4" parses too, as a number that no text equals.
  const mayBeText = typeof body !== 'object' && !/json/i.test(String(headers['content-type']));
  if (body === undefined || mayBeText)
    return fail('response-invalid', 'The response is not JSON (for plain text, set responseFormat: text)');

  const { output: pointer = '', allowNull } = options;
  const usage = readCounts(body, options);
  const { output, thoughts } = findOutput(body, options);
  const trace = options.trace === undefined ? undefined : resolvePointer(body, options.trace);
  if (reportsError(body, options.output) || (isBlank(output) && hintsAtError(body, options.output))) {
    const hint = options.output === undefined ? ' (if that is part of the answer, set output: "")' : '';
    return { usage, ...fail('response-failed', `The response reports an error${hint}`) };
  }
  const stop = stopFailure(stopReasonOf(body, options.output, output), output, pointer);
  if (stop) return { usage, ...fail(stop.code, stop.message) };
  if (output === undefined)
    return { usage, ...fail('output-missing', `The response has nothing at ${pointer}`) };
  // Typed servers write "no answer" this way.
  if (output === null && !allowNull)
    return {
      usage,
      ...fail('output-missing', 'The output is null (if that is an answer, set allowNull: true)'),
    };
  if (exact === undefined && [output, trace].some(hasHugeNumber))
    return {
      usage,
      ...fail('response-invalid', 'An integer past 2^53 would be rounded (send it as a string)'),
    };
  return { output, usage, trace, thoughts };
}

function isBlank(value: Json = null): boolean {
  return typeof value === 'string'
    ? !value.trim()
    : value === null || (Array.isArray(value) && !value.length);
}

function hasHugeNumber(value: Json | undefined): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return typeof value === 'object' && value !== null && Object.values(value).some(hasHugeNumber);
}
