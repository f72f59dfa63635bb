import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { expect } from 'vitest';

/** Whether any of the broker's files holds the text. */
export const isOnDisk = (dataDir, text) =>
  readdirSync(dataDir, { recursive: true })
    .filter((path) => path.endsWith('.blk'))
    .some((path) => readFileSync(join(dataDir, path)).includes(text));

/** Holds the runs' events against the schema that release 0.1.0 published. */
export async function expectVersion1Events(store, runIds) {
  const schema = readFileSync(join(import.meta.dirname, '../stored/event-v1.schema.json'), 'utf8');
  const isValid = new Ajv({ strict: false, validateFormats: false }).compile(JSON.parse(schema));
  for (const runId of runIds)
    for await (const events of store.run('default', runId).events())
      expect(events.filter((event) => !isValid(event))).toEqual([]);
}
