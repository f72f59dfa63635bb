// The process that `startServices` forks. It lives exactly as long as its channel to the parent.
import { InputError } from '../../../schemas/errors.js';
import type { Entry } from './entries.js';
import { startProgram } from './program.js';
import type { HostMessage } from './start.js';

const stops: (() => Promise<void>)[] = [];
const tell = (message: HostMessage) => process.send?.(message, () => {});

process.once('disconnect', async () => {
  await Promise.allSettled(stops.map((stop) => stop()));
  process.exit();
});

process.once('message', async (entries: Entry[]) => {
  try {
    tell({ urls: await Promise.all(entries.map(startAt)) });
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    tell({ issues: error.issues });
  }
});

async function startAt(entry: Entry, index: number): Promise<string> {
  try {
    return await start(entry);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(
      error.issues.map((issue) => ({ ...issue, path: ['services', index, ...issue.path] })),
    );
  }
}

async function start(entry: Entry): Promise<string> {
  if (entry.kind === 'url') return entry.url;
  if (entry.kind === 'start') {
    return startProgram(entry.program, (pid, stop) => {
      stops.push(stop);
      tell({ pid });
    });
  }
  const [{ findReadyMade }, { serve }] = await Promise.all([
    import('../../../services/catalog.js'),
    import('../../../services/sdk/serve.js'),
  ]);
  const service = await findReadyMade(entry.name, ['service']).create(entry.options, {
    baseDirectory: process.cwd(),
  });
  const running = await serve(service, { port: 0, quiet: true });
  stops.push(() => running.close(0));
  return running.url;
}
