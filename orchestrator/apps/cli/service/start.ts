// Services run under a host process of their own. It shares no core with the orchestrator, and it
// stops them when its channel to us closes, which happens however this process ends.
import { fork } from 'node:child_process';
import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import { EvalmeshError, InputError, type Issue } from '../../../../schemas/errors.js';
import { ProcessTree } from '../../../../services/resources/process-tree.js';
import type { Attachment } from '../../../proxies/directory/attached.js';
import { type Document, readDocument } from '../../files/document.js';
import { type Entry, parseEntries } from './entries.js';
import { formatTraceback, type TracebackLine } from './traceback.js';

export interface StartedServices {
  /** One for each entry, in the file's order. */
  urls: string[];
  /** The same, with the references to secrets that `url` entries gave, and the programs' fingerprints. */
  addresses: Attachment[];
  /** What each program has printed of tracebacks so far, as it may be shown on stderr. */
  tracebacks(): string[];
  /** Settles once everything that was started has stopped. */
  close(): Promise<void>;
}

export interface HostOrder {
  entries: Entry[];
  /** From `findGold`. */
  gold?: string[];
}

export type HostMessage =
  | { pid: number }
  | { command: string; line: TracebackLine }
  | { addresses: Attachment[] }
  | { issues: readonly Issue[] };

/** Attaches to or starts each service in a YAML or JSON file, and waits until all of them answer. */
export async function startServices(
  file: string,
  gold?: string[],
  given?: Document,
): Promise<StartedServices> {
  const document = given ?? (await readDocument(file));
  try {
    const entries = parseEntries(document.value);
    const attached = entries.flatMap((entry) => (entry.kind === 'url' ? entry.address : []));
    const started =
      attached.length === entries.length
        ? { addresses: attached, tracebacks: () => [], async close() {} }
        : await startHost({ entries, gold }, dirname(resolve(file)));
    return { ...started, urls: started.addresses.map(({ url }) => url) };
  } catch (error) {
    throw document.locate(error);
  }
}

async function startHost(order: HostOrder, directory: string) {
  // Detached, so that Ctrl-C reaches only us, and the run can cancel its calls before the services go.
  const host = fork(createRequire(import.meta.url).resolve('#entry/service-host'), {
    cwd: directory,
    detached: true,
    execArgv: [],
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const programs: ProcessTree[] = [];
  const printed = new Map<string, TracebackLine[]>();
  const tracebacks = () =>
    [...printed].map(([command, lines]) => formatTraceback(command, lines, process.stderr.isTTY));
  const exited = new Promise<void>((resolve) =>
    host.once('exit', (_code, signal) => {
      if (signal === 'SIGKILL') for (const program of programs) program.signal('SIGKILL');
      resolve();
    }),
  );
  const close = () => {
    if (host.connected) host.disconnect();
    return exited;
  };
  try {
    const addresses = await new Promise<Attachment[]>((resolve, reject) => {
      host.on('message', (message: HostMessage) => {
        if ('pid' in message) programs.push(new ProcessTree(message.pid));
        else if ('line' in message)
          printed.set(message.command, [...(printed.get(message.command) ?? []), message.line]);
        else if ('addresses' in message) resolve(message.addresses);
        else reject(new InputError(message.issues));
      });
      host.on('error', reject);
      exited.then(() =>
        reject(new EvalmeshError('services-not-started', 'The services could not be started.')),
      );
      host.send(order);
    });
    return { addresses, tracebacks, close };
  } catch (error) {
    if (host.pid !== undefined) await close();
    throw error;
  }
}
