import { promisify } from 'node:util';
import type { Client } from '@connectrpc/connect';
import { AuditService } from '../../../../proto/gen/evalmesh/v1/audit_service_pb.js';
import { withClient } from '../connect.js';
import type { TargetOptions } from '../target.js';

const ACKNOWLEDGE_EVERY_MS = 200;

interface TailOptions extends TargetOptions {
  consumer: string;
  follow?: boolean;
}

export async function tail(options: TailOptions): Promise<void> {
  const stop = new AbortController();
  const abort = () => stop.abort();
  // A reader such as `head` may close the pipe early.
  process.once('SIGINT', abort).once('SIGTERM', abort).stdout.on('error', abort);
  await withClient(AuditService, options, (audit) => copyEvents(audit, options, stop.signal));
}

/**
 * A position is acknowledged only after its lines are written, so a crash repeats lines and never loses one.
 */
async function copyEvents(
  audit: Client<typeof AuditService>,
  { consumer, follow }: TailOptions,
  signal: AbortSignal,
): Promise<void> {
  const write = promisify<string, void>(process.stdout.write.bind(process.stdout));
  let [written, acknowledged] = [0n, 0n];
  let turn = Promise.resolve();
  const acknowledge = () => {
    turn = turn
      .catch(() => {})
      .then(async () => {
        const position = written;
        if (position > acknowledged) await audit.acknowledgeEvents({ consumer, position });
        acknowledged = position;
      });
    return turn;
  };
  const timer = setInterval(() => acknowledge().catch(() => {}), ACKNOWLEDGE_EVERY_MS);
  try {
    for await (const { eventsJson, position } of audit.tailEvents({ consumer, follow }, { signal })) {
      await write(eventsJson.map((line) => `${line}\n`).join(''));
      written = position;
    }
  } catch (error) {
    if (!signal.aborted && (error as NodeJS.ErrnoException).code !== 'EPIPE') throw error;
  } finally {
    clearInterval(timer);
    await acknowledge();
  }
}
