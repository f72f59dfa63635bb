// The events of a streamed response: server-sent events, or lines of JSON.
import { type Json, tryParseJson } from '../../schemas/json.js';
import { textAt } from '../common/model.js';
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
}

const FIELD = /^(data|event|id|retry|)(?:: ?(.*))?$/s;

/** `undefined` for a response that is no stream. */
export function parseStream({ headers, text }: Response): Stream | undefined {
  const type = String(headers['content-type']);
  if (/ndjson|jsonl/i.test(type)) {
    const lines = text.split('\n').filter((line) => line.trim());
    const events = lines.map((line) => toEvent(undefined, line));
    return { events, endsCleanly: events.at(-1)?.json !== undefined };
  }
  const isLabelled = /text\/event-stream/i.test(type);
  if (!isLabelled && !/^\s*(data|event|id|retry|):/.test(text)) return undefined;
  const body = text.replace(/\r\n?/g, '\n');
  // Hand-written servers often label their events as plain text, or not at all.
  if (!isLabelled && !(/^data:.*\n\n/m.test(body) && body.split('\n').slice(0, -1).every(isField)))
    return undefined;
  return { events: body.split('\n\n').flatMap(readFrame), endsCleanly: body.endsWith('\n\n') };
}

const isField = (line: string) => FIELD.test(line);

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
