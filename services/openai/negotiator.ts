import type { Failure } from '../../schemas/calls.js';
import type { JsonObject } from '../../schemas/json.js';
import { isSuccess, type Response } from '../http/send.js';

type Outcome = Response | { failure: Failure };

const CAPS = ['max_tokens', 'max_completion_tokens'];
const ABOUT_FORMAT = /response.?format|schema|grammar|structured/i;

/**
 * Sends fields that only some servers take. A server that rejects the request has not worked on it, so it is asked
 * again without the field. If that helps, the model is not sent the field any more.
 */
export function createNegotiator() {
  const isTaken = new Map<string, boolean>();

  return async (
    required: JsonObject,
    optional: JsonObject,
    post: (request: JsonObject) => Promise<Outcome>,
  ) => {
    const request = { ...required, ...optional };
    const keyOf = (field: string) => `${field} ${required.model}`;
    // Of the two names for the cap, either may go, as long as the other stays.
    const droppable = [
      ...Object.keys(optional),
      ...('max_tokens' in optional ? ['max_completion_tokens'] : []),
    ];
    const kept = new Set(droppable);
    const drop = (field: string) => {
      kept.delete(field);
      if (CAPS.includes(field) || required[field] === undefined) delete request[field];
      else request[field] = required[field];
    };
    for (const field of droppable) if (isTaken.get(keyOf(field)) === false) drop(field);

    const rejectedIn = ({ status, text }: Response) => {
      // Groq rejects an answer that the model has written, and that is paid for.
      if (text.includes('failed_generation')) return undefined;
      const blamesFormat = kept.has('response_format') && ABOUT_FORMAT.test(text);
      if (status !== 400 && status !== 422)
        return blamesFormat && (status === 500 || status === 501) ? 'response_format' : undefined;
      const suspects = [...kept].filter(
        (field) => !CAPS.includes(field) || CAPS.every((cap) => kept.has(cap)),
      );
      return (
        suspects.find((field) => text.includes(field)) ??
        (blamesFormat
          ? 'response_format'
          : suspects.find((field) => field in optional && !isTaken.has(keyOf(field))))
      );
    };

    for (;;) {
      const response = await post(request);
      if ('failure' in response) return response;
      const rejected = rejectedIn(response);
      if (rejected) {
        drop(rejected);
        continue;
      }
      if (isSuccess(response))
        for (const field of droppable)
          if (!isTaken.has(keyOf(field))) isTaken.set(keyOf(field), kept.has(field));
      return response;
    }
  };
}
