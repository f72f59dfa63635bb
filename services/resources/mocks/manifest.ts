// `OMK_MOCKS_FILE`: an attempt's mocks for a script that matches them itself, and counts them in a file beside it.
import { existsSync, readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Type } from '@sinclair/typebox';
import type { MockPlan } from '../../../schemas/controls.js';
import { count, mapOf, optional } from '../../../schemas/fields.js';
import type { MockStats } from '../../../schemas/trace.js';
import { createValidator } from '../../../schemas/validate.js';

const counts = createValidator(
  Type.Object({
    hits_total: optional(count),
    misses_total: optional(count),
    perMock: optional(mapOf(count)),
  }),
);

/** Returns its path. The mocks are as in a sample set, with each `return_file` already read. */
export async function writeManifest(directory: string, { rules, strict }: MockPlan): Promise<string> {
  const mocks = rules.map(({ replies, ...rule }) => ({
    ...rule,
    ...(replies.length === 1 ? { return: replies[0] } : { return_seq: replies }),
  }));
  const path = join(directory, 'mocks.json');
  await writeFile(path, JSON.stringify({ mocks, strict }));
  return path;
}

/** Absent if the script wrote none. A file that is damaged is an error, never zero. */
export function readOwnCounts(directory: string): MockStats | undefined {
  const path = join(directory, 'hits.json');
  if (!existsSync(path)) return undefined;
  const written = counts.parse(JSON.parse(readFileSync(path, 'utf8')));
  const { hits_total: hits = 0, misses_total: misses = 0, perMock = {} } = written;
  if (Object.values(perMock).reduce((sum, each) => sum + each, 0) !== hits)
    throw new Error('The counts of the mocks do not add up');
  return { hits, misses, perMock };
}
