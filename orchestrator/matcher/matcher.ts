import { once } from 'node:events';
import { createRequire } from 'node:module';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import type { Matcher } from '../core/ports.js';
import type { Job, Pace, Result, Sent } from './job.js';

interface Waiting {
  job: Job;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/**
 * Every job first gets a few milliseconds on one thread. The few that need more move to a second thread,
 * so that nothing quick waits for them.
 */
export function createMatcher(): Matcher {
  const quick = createLane('quick', 256);
  const patient = createLane('patient', 1);
  async function run(job: Job): Promise<Result> {
    const result = await quick(job);
    return result === 'timeout' ? patient(job) : result;
  }
  return {
    regex: (source, flags, text) => run({ source, flags, text }),
    schema: (schema, value) => run({ source: JSON.stringify(schema), value }),
  };
}

/**
 * A queue for one thread, which starts with the first job and holds the process open only while it has work.
 */
function createLane(pace: Pace, batchSize: number): (job: Job) => Promise<Result> {
  let queue: Waiting[] = [];
  let worker: Worker | undefined;
  let draining = false;
  /**
   * Since the queue was last empty.
   * Their other jobs get little time, or each would add its allowance to the wait.
   */
  const overran = new Set<string>();

  async function send(batch: Waiting[]): Promise<void> {
    worker ??= new Worker(createRequire(import.meta.url).resolve('#entry/matcher-worker'), {
      workerData: pace,
      execArgv: [],
    });
    worker.ref();
    worker.postMessage(
      batch.map(({ job }): Sent => (overran.has(job.source) ? { ...job, hasOverrun: true } : job)),
    );
    const [results]: Result[][] = await once(worker, 'message');
    let culprit: string | undefined;
    for (const result of results ?? []) {
      const waiting = batch.shift();
      waiting?.resolve(result);
      if (result === 'timeout') culprit = waiting?.job.source;
    }
    if (culprit === undefined) return;
    overran.add(culprit);
    // Its other jobs are likely to overrun too, so they go last.
    const rest = [...batch, ...queue];
    queue = [
      ...rest.filter(({ job }) => job.source !== culprit),
      ...rest.filter(({ job }) => job.source === culprit),
    ];
  }

  async function drain(): Promise<void> {
    draining = true;
    await setImmediate();
    while (queue.length > 0) {
      const batch = queue.splice(0, batchSize);
      await send(batch).catch((error) => {
        void worker?.terminate();
        worker = undefined;
        for (const { reject } of batch) reject(error);
      });
    }
    worker?.unref();
    overran.clear();
    draining = false;
  }

  return (job) =>
    new Promise((resolve, reject) => {
      queue.push({ job, resolve, reject });
      if (!draining) void drain();
    });
}
