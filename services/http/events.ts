// The events of a streamed response: server-sent events, lines of JSON, or the Vercel AI SDK's data stream.
import { isObject, type Json, tryParseJson } from '../../schemas/json.js';
import { textAt } from '../common/model.js';
import type { HttpOptions } from './options.js';
import type { Response } from './send.js';

export interface StreamEvent {
  /** Its `event` field, or else the `type` or `event` in its JSON. */
  name: string;
  data: string;
  json: Json | undefined;
}

export interface Stream {
  events: StreamEvent[];
  /** Whether the response stops between two events. */
  endsCleanly: boolean;
  /** What the format itself says about its text. */
  defaults?: Pick<HttpOptions, 'streamEvent' | 'streamText'>;
  /** Text that a reader of events would lose. */
  strayLine?: string;
}

const FIELD = /^(data|event|id|retry|)(?:: ?(.*))?$/s;

const STRING_OR_JOINT = /"[^"\\]*(?:\\.[^"\\]*)*"?|\}(?=\{)/g;
const PART_NAMES: Record<string, string> = { 0: 'text', 3: 'error', d: 'finish' };

/** `undefined` for a response that is no stream. Hand-written servers label theirs as anything, or not at all. */
export function parseStream({ headers, text }: Response): Stream | undefined {
  const type = String(headers['content-type']);
  if (/ndjson|jsonl/i.test(type)) return readLines(text, (line) => toEvent(undefined, line));
  if (/text\/event-stream/i.test(type)) return readFrames(text);
  if (
    'x-vercel-ai-data-stream' in headers ||
    /^(0:".*"|3:".*"|[fde]:\{".*\}|[28]:\[.*\]|g:".*")\r?\n/.test(text)
  )
    return { ...readLines(text, readPart), defaults: { streamEvent: 'text', streamText: 'pieces' } };
  if (/^\s*\{/.test(text)) return findJsonLines(text);
  if (!/^\s*(data|event|id|retry|):/.test(text)) return undefined;
  const stream = readFrames(text);
  const isFramed = /^data:.*\r?\n\r?\n/m.test(text) && !stream.strayLine;
  return isFramed || (text.match(/^data:/gm)?.length ?? 0) > 1 ? stream : undefined;
}

function readLines(text: string, read: (line: string) => StreamEvent): Stream {
  const lines = text.split('\n').filter((line) => line.trim());
  const events = lines.map(read);
  return { events, endsCleanly: events.at(-1)?.json !== undefined };
}

/** Several objects in a row, with or without line breaks. The last may be cut off. */
function findJsonLines(text: string): Stream | undefined {
  if (tryParseJson(text, JSON.parse) !== undefined) return undefined;
  const lines = text.replace(STRING_OR_JOINT, (token) => (token === '}' ? '}\n' : token));
  const stream = readLines(lines, (line) => toEvent(undefined, line));
  const [first, second] = stream.events;
  return isObject(first?.json) && /^\s*(\{|\[DONE\])/.test(second?.data ?? '') ? stream : undefined;
}

/** A line is a one-character code, a colon and JSON. One that is not counts as an error. */
function readPart(line: string): StreamEvent {
  const json = line[1] === ':' ? tryParseJson(line.slice(2), JSON.parse) : undefined;
  const name = json === undefined ? 'error' : (PART_NAMES[line.charAt(0)] ?? 'part');
  return { name, data: line, json };
}

function readFrames(text: string): Stream {
  const body = text.replace(/\r\n?/g, '\n');
  const lines = body.split('\n').slice(0, -1);
  return {
    events: body.split('\n\n').flatMap(readFrame),
    endsCleanly: body.endsWith('\n\n'),
    strayLine: lines.find((line) => line.trim() && !FIELD.test(line)),
  };
}

function readFrame(frame: string): StreamEvent[] {
  const fields = frame.split('\n').map((line) => FIELD.exec(line));
  const values = (name: string) => fields.flatMap((field) => (field?.[1] === name ? (field[2] ?? '') : []));
  const [names, data] = [values('event'), values('data')];
  return names.length + data.length > 0 ? [toEvent(names.at(-1), data.join('\n'))] : [];
}

function toEvent(field: string | undefined, data: string): StreamEvent {
  const json = tryParseJson(data, JSON.parse);
  const named = field && field !== 'message' ? field : undefined;
  return { name: named ?? textAt(json, '/type') ?? textAt(json, '/event') ?? 'message', data, json };
}
