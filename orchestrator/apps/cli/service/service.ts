// `evalmesh service`
import { dirname, resolve } from 'node:path';
import type { TSchema } from '@sinclair/typebox';
import { refuse } from '../../../../schemas/errors.js';
import { isObject, type JsonObject, tryParseJson } from '../../../../schemas/json.js';
import { CATALOG, findReadyMade, type ReadyMade } from '../../../../services/catalog.js';
import { readVariable } from '../../../../services/common/options.js';
import { serve } from '../../../../services/sdk/serve.js';
import { readDocument } from '../../files/document.js';
import { refuseAt } from '../../files/place.js';
import { formatTable } from '../table.js';

interface Flags {
  options?: string;
  listOptions?: boolean;
  port?: string;
  host: string;
  tokenEnv?: string;
}

export async function service(name: string | undefined, assignments: string[], flags: Flags): Promise<void> {
  if (name === undefined) {
    const rows = [...CATALOG].map(([name, { summary }]) => [name, summary]);
    return console.log(formatTable(['Service', 'What it is'], rows));
  }
  const readyMade = findReadyMade(name);
  if (flags.listOptions) return console.log(formatOptions(readyMade));
  const { host, port, tokenEnv } = flags;
  // Whoever reaches a service spends its keys and runs its programs.
  if (!tokenEnv && !/^(localhost|127\.[\d.]+|::1)$/.test(host))
    refuse(['--host'], 'would let other machines call this service; add --token-env NAME');
  const token = tokenEnv && readVariable(tokenEnv, ['--token-env']);
  const created = await create(readyMade, parseAssignments(assignments, readyMade), flags.options);
  await serve(created, { host, token, port: port === undefined ? undefined : Number(port) });
}

async function create(readyMade: ReadyMade, assigned: JsonObject, file: string | undefined) {
  if (file === undefined) return readyMade.create(assigned, { baseDirectory: process.cwd() });
  const document = await readDocument(file);
  if (!isObject(document.value)) refuseAt({ file }, 'must be a mapping of options');
  try {
    return await readyMade.create(
      { ...document.value, ...assigned },
      { baseDirectory: dirname(resolve(file)) },
    );
  } catch (error) {
    throw document.locate(error);
  }
}

/** A value is JSON unless its option takes text, so that `version=1.10` stays as written. */
function parseAssignments(assignments: string[], { options }: ReadyMade): JsonObject {
  return Object.fromEntries(
    assignments.map((assignment, at) => {
      const [, key, value = ''] = /^(\w+)=(.*)$/s.exec(assignment) ?? [];
      if (!key) refuse([], `option ${at + 1} is not of the form name=value, such as api=chat`);
      return [key, options.properties[key]?.type === 'string' ? value : (tryParseJson(value) ?? value)];
    }),
  );
}

function formatOptions({ options }: ReadyMade): string {
  const rows = Object.entries<TSchema>(options.properties).map(([name, schema]) => [
    options.required?.includes(name) ? `${name} (required)` : name,
    schema.enum?.join(' | ') ?? schema.type ?? 'JSON',
    schema.description ?? '',
  ]);
  return formatTable(['Option', 'Takes', 'Meaning'], rows);
}
