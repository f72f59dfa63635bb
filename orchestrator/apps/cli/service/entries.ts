// The entries of a services file.
import { type Static, Type } from '@sinclair/typebox';
import { type Address, parseAddress } from '../../../../registry/address.js';
import { InputError, refuse } from '../../../../schemas/errors.js';
import {
  integer,
  jsonObject,
  list,
  mapOf,
  nonBlank,
  optional,
  strict,
  text,
} from '../../../../schemas/fields.js';
import type { Json, JsonObject } from '../../../../schemas/json.js';
import { createValidator } from '../../../../schemas/validate.js';

const Program = strict({
  start: list(text, 1),
  env: optional(mapOf(text)),
  identityFiles: optional(list(nonBlank)),
  startTimeoutMs: optional(integer(1)),
});
export type Program = Static<typeof Program>;

export type Entry =
  | { kind: 'url'; address: Address }
  | { kind: 'start'; program: Program }
  | { kind: 'service'; name: string; options: JsonObject };

const files = createValidator(strict({ services: list(jsonObject, 1) }));
const programs = createValidator(Program);
const named = createValidator(Type.Object({ service: nonBlank }));
const attached = createValidator(
  strict({
    url: text,
    tokenRef: optional(text),
    caRef: optional(text),
    certRef: optional(text),
    keyRef: optional(text),
  }),
);

export function parseEntries(file: Json): Entry[] {
  return files.parse(file).services.map((entry, index) => {
    try {
      return parseEntry(entry);
    } catch (error) {
      throw atEntry(index, error);
    }
  });
}

/** Moves an error about one entry to its place in the file. */
export function atEntry(index: number, error: unknown): unknown {
  if (!(error instanceof InputError)) return error;
  return new InputError(
    error.issues.map((issue) => ({ ...issue, path: ['services', index, ...issue.path] })),
  );
}

function parseEntry(entry: JsonObject): Entry {
  if ('service' in entry) {
    const { service, ...options } = named.parse(entry);
    return { kind: 'service', name: service, options };
  }
  if (typeof entry.start === 'string')
    refuse(['start'], 'must be a list, such as [python3, executor.py]; no shell splits it');
  if ('start' in entry) {
    // `[server, --workers, 4]` is how people write it.
    const start = Array.isArray(entry.start)
      ? entry.start.map((word) => (Number.isInteger(word) ? String(word) : word))
      : entry.start;
    return { kind: 'start', program: programs.parse({ ...entry, start }) };
  }
  if ('url' in entry) return { kind: 'url', address: parseAddress(attached.parse(entry)) };
  refuse([], 'needs one of "url" (a running service), "service" (a ready-made one) or "start" (a program)');
}
