// What a response, or an event of a stream, says about how its answer ended.

import { isObject, type Json, type JsonObject, pointerKey, resolvePointer } from '../../schemas/json.js';
import { FINISHED, STOPS, textAt } from '../common/model.js';

/** By rank: beside a `finish_reason`, vLLM's `stop_reason` is only the text that it stopped at. */
const REASON_FIELDS = ['finish_reason', 'finishReason', 'done_reason', 'stop_reason', 'stopReason'];
/** llama.cpp's `stop_type`. */
const STOP_TYPES = new Map(Object.entries({ limit: 'length', eos: 'stop', word: 'stop' }));
/** The fields in which servers report on the answer, such as `details`, `response_metadata` and `messageStop`. */
const ABOUT_ANSWER = /details|meta|message|response|delta/i;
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

/** The stop reason that stands anywhere outside the answer. Of several, one that is no normal end wins. */
export function stopReasonOf(json: Json | undefined, output: string | undefined): string | undefined {
  const reasons = reasonsIn(json, wayTo(output));
  return reasons.find((reason) => !FINISHED.test(reason)) ?? reasons[0];
}

/** Whether an event says that the answer itself has ended, and not some step beside it. */
export const endsAnswer = (json: Json | undefined, output: string | undefined): boolean =>
  reasonsIn(json, wayTo(output), ABOUT_ANSWER).length > 0;

const wayTo = (output: string | undefined) => output?.split('/').slice(1).map(pointerKey);

/** A list off the way to the answer may hold an agent's steps, which end in tool calls, or records with such a field of their own. */
const isAboutText = (reason: string) =>
  FINISHED.test(reason) ||
  reason === 'error' ||
  (STOPS.has(reason) && STOPS.get(reason) !== 'tool-call-unanswered');

/** `way` leads from `value` to the answer, if that lies inside it. Beside that way, only fields that match `beside` are read. */
function reasonsIn(value: Json | undefined, way?: string[], beside = /(?:)/): string[] {
  if (way?.length === 0) return [];
  const [next, ...rest] = way ?? [];
  // On the way, the other items are other answers, or earlier turns.
  if (Array.isArray(value))
    return way
      ? reasonsIn(value[Number(next)], rest, beside)
      : value.flatMap((item) => reasonsIn(item)).filter(isAboutText);
  if (!isObject(value)) return [];
  const own = reasonAt(next === undefined ? value : { ...value, [next]: null });
  const below = Object.entries(value).flatMap(([key, each]) =>
    key === next ? reasonsIn(each, rest, beside) : !way || beside.test(key) ? reasonsIn(each) : [],
  );
  return own ? [own.toLowerCase(), ...below] : below;
}

function reasonAt(object: JsonObject): string | undefined {
  if (object.stopped_limit === true) return 'length';
  return [
    // SGLang's is an object.
    ...REASON_FIELDS.map((field) => textAt(object[field], isObject(object[field]) ? '/type' : '')),
    textAt(object.incomplete_details, '/reason'),
    STOP_TYPES.get(String(textAt(object.stop_type, ''))),
  ].find(Boolean);
}

/** A call to a tool is a finished answer where the output may be that call, and not the text before it. */
export function stopFailure(reason: string | undefined, answer?: Json, output = '') {
  if (!reason || FINISHED.test(reason)) return undefined;
  const code = STOPS.get(reason) ?? 'response-incomplete';
  const mayBeCall = (typeof answer === 'object' && answer !== null) || INTO_TOOL_CALL.test(output);
  if (code === 'tool-call-unanswered' && mayBeCall) return undefined;
  return { code, message: `The model stopped with the reason ${reason}` };
}
