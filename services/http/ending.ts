// What a response, or an event of a stream, says about how its answer ended.

import { isObject, type Json, type JsonObject, pointerKey, resolvePointer } from '../../schemas/json.js';
import { FINISHED, STOPS, textAt } from '../common/model.js';

/** By rank: beside a `finish_reason`, vLLM's `stop_reason` is only the text that it stopped at. */
const REASON_FIELDS = ['finish_reason', 'finishReason', 'done_reason', 'stop_reason', 'stopReason'];
/** llama.cpp's `stop_type`. */
const STOP_TYPES = new Map(Object.entries({ limit: 'length', eos: 'stop', word: 'stop' }));
/** The fields in which servers report on the answer, such as `details`, `response_metadata` and `messageStop`. */
const ABOUT_ANSWER = /details|meta|message|response|delta/i;
/** The fields that may hold a model's own response, where an app passes that on beside the answer. */
const PASSED_ON =
  /raw|llm|model|completion|generation|choices|candidates|result|output|data|provider|upstream/i;
const OTHER_STEP = /rout(er|e|ing)|guard|moderat|classif|intent|rerank|retriev|rewrit|title/i;
const CUT_SHORT =
  /length|token|limit|max|trunc|exceed|abort|cancel|time.?out|incomplete|error|filter|safety|refusal|recitation/;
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

/** A stop reason, and the fields that lead to it from the way to the answer. */
interface Stop {
  reason: string;
  fields: { name: string; value: Json | undefined }[];
}

/** The stop reason that may be the answer's. Of several, one that is no normal end wins. */
export function stopReasonOf(json: Json | undefined, output: string | undefined, answer?: Json) {
  const stops = stopsIn(json, wayTo(output));
  const saysHowItEnded = stops.some(isOwn);
  const counts = (stop: Stop) => {
    if (isOwn(stop)) return true;
    // Elsewhere, such a field can mean anything, so only the words for an answer that was cut short count.
    if (FINISHED.test(stop.reason) || !CUT_SHORT.test(stop.reason)) return false;
    const step = stop.fields.find(({ name }) => OTHER_STEP.test(name));
    if (!step) return true;
    const texts = textsIn(step.value);
    // A router may be what wrote the answer.
    if (typeof answer === 'string' && texts.some((text) => text.includes(answer.trim()))) return true;
    return !saysHowItEnded && !(typeof answer === 'string' && texts.length > 0);
  };
  const reasons = stops.filter(counts).map(({ reason }) => reason);
  return reasons.find((reason) => !FINISHED.test(reason)) ?? reasons[0];
}

/** Whether an event says that the answer itself has ended, and not some step beside it. */
export const endsAnswer = (json: Json | undefined, output: string | undefined): boolean =>
  stopsIn(json, wayTo(output)).some(
    (stop) =>
      isOwn(stop) && (output === undefined || !stop.fields[0] || ABOUT_ANSWER.test(stop.fields[0].name)),
  );

const wayTo = (output: string | undefined) => output?.split('/').slice(1).map(pointerKey);

function isOwn({ fields }: Stop): boolean {
  const first = fields[0]?.name;
  if (first === undefined) return true;
  return (
    (ABOUT_ANSWER.test(first) || PASSED_ON.test(first)) && !fields.some(({ name }) => OTHER_STEP.test(name))
  );
}

/** A list off the way to the answer may hold an agent's steps, which end in tool calls, or records with such a field of their own. */
const isAboutText = ({ reason }: Stop) => FINISHED.test(reason) || CUT_SHORT.test(reason);

/** `way` leads from `value` to the answer, if that lies inside it. */
function stopsIn(value: Json | undefined, way?: string[]): Stop[] {
  if (way?.length === 0) return [];
  const [next, ...rest] = way ?? [];
  // On the way, the other items are other answers, or earlier turns.
  if (Array.isArray(value))
    return way
      ? stopsIn(value[Number(next)], rest)
      : value.flatMap((item) => stopsIn(item)).filter(isAboutText);
  if (!isObject(value)) return [];
  const own = reasonAt(next === undefined ? value : { ...value, [next]: null });
  const below = Object.entries(value).flatMap(([name, each]) =>
    name === next
      ? stopsIn(each, rest)
      : stopsIn(each).map(({ reason, fields }) => ({ reason, fields: [{ name, value: each }, ...fields] })),
  );
  return own ? [{ reason: own.toLowerCase(), fields: [] }, ...below] : below;
}

/** What the model of a step wrote. */
function textsIn(value: Json | undefined): string[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([name, each]) =>
    typeof each === 'string' && /^(content|text)$/.test(name) ? each : textsIn(each),
  );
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
