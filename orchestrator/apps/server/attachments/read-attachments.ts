import { type ChildProcess, fork } from 'node:child_process';
import { on } from 'node:events';
import { createReadStream, mkdtempSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { EvalmeshError, InputError } from '../../../../schemas/errors.js';
import type { FileReader } from '../../../platform/api/file-reader.js';
import { onDisk } from '../../../platform/runs/spool.js';
import type { Order, Reply } from './messages.js';

const MAX_READERS = 4;
const MAX_HEAP_MIB = 1024;
const TIME_LIMIT_MS = 300_000;

let readers = 0;

/**
 * The readers follow any path that a contract or a dataset names, and a small file can unpack to a great deal.
 * So each request gets a process that can reach only its own folder, and that has none of the server's secrets.
 */
export const readAttachments: FileReader = async (files, { upload, signal }, use) => {
  if (readers >= MAX_READERS)
    throw new EvalmeshError('RATE_LIMITED', 'the server is reading the files of other contracts; try again');
  const root = onDisk(() => realpathSync(mkdtempSync(join(tmpdir(), 'evalmesh-'))));
  const reader = startReader(root, signal);
  readers++;
  const ended = new Promise((resolve) => reader.once('close', resolve));
  const replies = on(reader, 'message', { close: ['close'] });

  /** Sends an order, and stores what the reader hands over until it answers. */
  async function ask(order: Order) {
    for (let next = order; ; ) {
      // A reader that has died is noticed by its silence.
      reader.send(next, () => {});
      const [reply]: Reply[] = (await replies.next()).value ?? [];
      if (!reply && reader.exitCode === 1) throw new Error('the reader of attached files has thrown');
      if (!reply)
        throw new EvalmeshError(
          'LIMIT_EXCEEDED',
          'the server could not read these files within its time and memory; use "evalmesh run --server"',
        );
      if ('refusal' in reply) throw new InputError(reply.refusal.issues, reply.refusal.code);
      if ('read' in reply) return reply.read;
      next = { uploaded: reply.upload, digest: await upload(createReadStream(reply.upload)) };
    }
  }

  try {
    return await use(await ask({ files })).catch(async (error) => {
      if (error instanceof InputError) await ask({ refusal: { issues: error.issues, code: error.code } });
      throw error;
    });
  } finally {
    reader.kill('SIGKILL');
    await ended;
    readers--;
    await rm(root, { recursive: true, force: true });
  }
};

function startReader(root: string, signal: AbortSignal): ChildProcess {
  const { resolve } = createRequire(import.meta.url);
  const entry = resolve('#entry/attachment-reader');
  const isStable = process.allowedNodeEnvironmentFlags.has('--permission');
  const scratch = join(root, 'scratch');
  return fork(entry, {
    cwd: root,
    env: { TMPDIR: scratch, TEMP: scratch },
    execArgv: [
      isStable ? '--permission' : '--experimental-permission',
      ...[root, dirname(entry), resolve('evalmesh/package.json')].map((path) => `--allow-fs-read=${path}`),
      `--allow-fs-write=${root}`,
      `--max-old-space-size=${MAX_HEAP_MIB}`,
    ],
    serialization: 'advanced',
    // What a crash prints could hold gold.
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    timeout: TIME_LIMIT_MS,
    killSignal: 'SIGKILL',
    signal,
  }).on('error', () => {});
}
