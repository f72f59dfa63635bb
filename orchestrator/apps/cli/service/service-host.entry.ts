// The process that `startServices` forks. It lives exactly as long as its channel to the parent.

import { InputError } from '../../../../schemas/errors.js';
import type { Attachment } from '../../../proxies/directory/attached.js';
import { atEntry, type Entry } from './entries.js';
import { fingerprintProgram } from './fingerprint.js';
import { startProgram } from './program.js';
import type { HostMessage, HostOrder } from './start.js';

const stops: (() => Promise<void>)[] = [];
const tell = (message: HostMessage) => process.send?.(message, () => {});

process.once('disconnect', async () => {
  await Promise.allSettled(stops.map((stop) => stop()));
  process.exit();
});

process.once('message', async ({ entries, gold }: HostOrder) => {
  try {
    const starting = entries.map((entry, index) =>
      start(entry, gold).catch((error) => Promise.reject(atEntry(index, error))),
    );
    tell({ addresses: await Promise.all(starting) });
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    tell({ issues: error.issues });
  }
});

async function start(entry: Entry, gold?: string[]): Promise<Attachment> {
  if (entry.kind === 'url') return entry.address;
  if (entry.kind === 'start') {
    const program = fingerprintProgram(entry.program, gold);
    const url = await startProgram(
      entry.program,
      (pid, stop) => {
        stops.push(stop);
        tell({ pid });
      },
      (line) => tell({ command: entry.program.start.join(' '), line }),
    );
    return { url, program };
  }
  const [{ findReadyMade }, { serve }] = await Promise.all([
    import('../../../../services/catalog.js'),
    import('../../../../services/sdk/serve.js'),
  ]);
  const setting = { baseDirectory: process.cwd(), gold };
  const service = await findReadyMade(entry.name, ['service']).create(entry.options, setting);
  const running = await serve(service, { port: 0, quiet: true });
  stops.push(() => running.close(0));
  return { url: running.url };
}
