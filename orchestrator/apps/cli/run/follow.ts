import { setTimeout as sleep } from 'node:timers/promises';
import { Code, ConnectError } from '@connectrpc/connect';
import { type GetRunResponse, RunService } from '../../../../proto/gen/evalmesh/v1/run_service_pb.js';
import { createProgressBar } from '../progress-bar.js';
import { note } from '../terminal.js';
import { isUnfinished } from './result.js';
import type { Session } from './session.js';

const RECONNECT = { everyMs: 500, forMs: 120_000 };
/** How a replica's restart, or a proxy's idle limit, ends a stream. */
const CUT_OFF = [Code.Unavailable, Code.Aborted, Code.Canceled, Code.DeadlineExceeded];

/** Shows a run's progress until it ends. The run outlives any one replica, and so does this. */
export async function followRun(session: Session, runId: string): Promise<GetRunResponse> {
  const { client, lost } = await session.connect();
  const { signal } = session;
  const runs = client(RunService);
  const bar = createProgressBar();
  const done = new AbortController();
  signal.addEventListener('abort', bar.clear);

  async function watch(): Promise<GetRunResponse> {
    const options = { signal: AbortSignal.any([signal, done.signal]) };
    for (let cutAt: number | undefined; ; await sleep(RECONNECT.everyMs, undefined, options)) {
      try {
        for await (const { run } of runs.watchRun({ runId }, options)) {
          cutAt = undefined;
          if (run && isUnfinished(run)) bar.update(run);
        }
        const result = await runs.getRun({ runId }, options);
        if (result.run && !isUnfinished(result.run)) return result;
      } catch (error) {
        const isCutOff = !options.signal.aborted && CUT_OFF.includes(ConnectError.from(error).code);
        if (!isCutOff || performance.now() - (cutAt ?? Infinity) > RECONNECT.forMs) throw error;
        bar.clear();
        if (cutAt === undefined) note('Lost the connection; trying again.');
        cutAt ??= performance.now();
      }
    }
  }

  try {
    return await Promise.race([watch(), lost]);
  } finally {
    done.abort();
    bar.clear();
  }
}
