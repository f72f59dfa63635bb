// What a response, or an event of a stream, says about how its answer ended.

import { type Json, resolvePointer } from '../../schemas/json.js';
import { FINISHED, STOPS, textAt } from '../common/model.js';

/** Where the model APIs that an endpoint may relay say why they stopped. */
const STOP_REASONS = [
  '/choices/0/finish_reason',
  '/candidates/0/finishReason',
  '/delta/stop_reason',
  '/incomplete_details/reason',
  '/done_reason',
  '/finish_reason',
  '/finishReason',
  '/stop_reason',
  '/stopReason',
];
const INTO_TOOL_CALL = /tool_?(call|use)|function|\/(name|input)(\/|$)/i;

/** The pointers to `field` in each object on the way to the output. What `output` names is no report on it. */
function beside(output: string | undefined, field: string): string[] {
  if (output === undefined) return [field];
  const keys = output.split('/');
  return keys
    .slice(1)
    .map((_, depth) => keys.slice(0, depth + 1).join('/') + field)
    .filter((pointer) => !`${output}/`.startsWith(`${pointer}/`));
}

/** Typed servers write "no error" as null, "", [] or an object of those. */
function isFilled(value: Json | undefined): boolean {
  return typeof value === 'object' && value !== null ? Object.values(value).some(isFilled) : Boolean(value);
}

export function reportsError(json: Json | undefined, output: string | undefined): boolean {
  return beside(output, '/error').some((pointer) => isFilled(resolvePointer(json, pointer)));
}

/** These fields may be about the task too, so they count only beside a blank answer. */
export function hintsAtError(json: Json | undefined, output: string | undefined): boolean {
  const at = (field: string) => beside(output, field).map((pointer) => resolvePointer(json, pointer));
  return (
    ['/errors', '/error_message', '/errorMessage'].flatMap(at).some(isFilled) ||
    ['/ok', '/success'].flatMap(at).includes(false) ||
    at('/status').some((status) => /^(error|fail(ed|ure)?|timeout|cancell?ed)$/i.test(String(status)))
  );
}

export function stopReasonOf(json: Json | undefined, output: string | undefined): string | undefined {
  return STOP_REASONS.flatMap((field) => beside(output, field))
    .map((pointer) => textAt(json, pointer)?.toLowerCase())
    .find(Boolean);
}

/** A call to a tool is a finished answer where the output may be that call, and not the text before it. */
export function stopFailure(reason: string | undefined, answer?: Json, output = '') {
  if (!reason || FINISHED.test(reason)) return undefined;
  const code = STOPS.get(reason) ?? 'response-incomplete';
  const mayBeCall = (typeof answer === 'object' && answer !== null) || INTO_TOOL_CALL.test(output);
  if (code === 'tool-call-unanswered' && mayBeCall) return undefined;
  return { code, message: `The model stopped with the reason ${reason}` };
}
