// The entries of a services file.
import { type Static, Type } from '@sinclair/typebox';
import { type Path, refuse } from '../../../schemas/errors.js';
import {
  integer,
  jsonObject,
  list,
  mapOf,
  nonBlank,
  optional,
  strict,
  text,
} from '../../../schemas/fields.js';
import type { Json, JsonObject } from '../../../schemas/json.js';
import { createValidator } from '../../../schemas/validate.js';

const Program = strict({
  start: list(text, 1),
  env: optional(mapOf(text)),
  startTimeoutMs: optional(integer(1)),
});
export type Program = Static<typeof Program>;

export type Entry =
  | { kind: 'url'; url: string }
  | { kind: 'start'; program: Program }
  | { kind: 'service'; name: string; options: JsonObject };

const files = createValidator(strict({ services: list(jsonObject, 1) }));
const programs = createValidator(Program);
const named = createValidator(Type.Object({ service: nonBlank }));
const attached = createValidator(
  strict({
    url: Type.String({ pattern: '^https?://', title: 'a URL that starts with http:// or https://' }),
  }),
);

export function parseEntries(file: Json): Entry[] {
  return files.parse(file).services.map((entry, index) => parseEntry(entry, ['services', index]));
}

function parseEntry(entry: JsonObject, path: Path): Entry {
  if ('service' in entry) {
    const { service, ...options } = named.parse(entry, path);
    return { kind: 'service', name: service, options };
  }
  if (typeof entry.start === 'string')
    refuse([...path, 'start'], 'must be a list, such as [python3, executor.py]; no shell splits it');
  if ('start' in entry) {
    // `[server, --workers, 4]` is how people write it.
    const start = Array.isArray(entry.start)
      ? entry.start.map((word) => (Number.isInteger(word) ? String(word) : word))
      : entry.start;
    return { kind: 'start', program: programs.parse({ ...entry, start }, path) };
  }
  if ('url' in entry) return { kind: 'url', ...attached.parse(entry, path) };
  refuse(path, 'needs one of "url" (a running service), "service" (a ready-made one) or "start" (a program)');
}
