// Answers each batch of jobs with its results in order, up to and including the first that runs out of time.
import { createContext, Script } from 'node:vm';
import { parentPort, workerData } from 'node:worker_threads';
import type { Job, Pace, Result, Sent } from './job.js';

const QUICK_MS = 15;
const PATIENT_MS = 400;
const OVERRUN_MS = 16;

const pace: Pace = workerData;

// Only `vm` can interrupt a regular expression and leave the thread alive.
const context = createContext({});
const script = new Script('work()');

function runFor(timeout: number, work: () => void): void {
  context.work = work;
  try {
    script.runInContext(context, { timeout });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
  }
}

type Test = () => Result;

/**
 * Compiling is not timed: its cost is bounded, and an interrupted compilation would start again with every
 * job.
 */
async function prepare(job: Job): Promise<Test> {
  if ('text' in job) return () => new RegExp(job.source, job.flags).test(job.text);
  const { compileSchema } = await import('../../core/scoring/criteria/user-schema.js');
  try {
    const validate = compileSchema(job.source);
    // Such a validator answers with a promise.
    return '$async' in validate ? () => 'invalid' : () => validate(job.value);
  } catch {
    // Throwing would fail the whole batch, which holds other runs' jobs.
    return () => 'invalid';
  }
}

function match(test: Test): Result {
  try {
    return test();
  } catch {
    // Sources were checked at sealing, so this one has run out of stack rather than time.
    return 'timeout';
  }
}

function matchQuickly(tests: readonly Test[]): Result[] {
  const results: Result[] = [];
  while (results.length < tests.length && results.at(-1) !== 'timeout') {
    const first = results.length;
    // One timer for many jobs, since each timer starts a thread.
    // Only a job that had it to itself has overrun.
    runFor(QUICK_MS, () => {
      for (const test of tests.slice(first)) {
        results.push(match(test));
        if (results.at(-1) === 'timeout') return;
      }
    });
    if (results.length === first) results.push('timeout');
  }
  return results;
}

/**
 * Time on the clock alone proves nothing on a busy machine, so a job that got little CPU goes again for
 * longer.
 */
function matchPatiently(test: Test, allowanceMs: number): Result {
  for (let timeout = allowanceMs; ; timeout *= 2) {
    const before = process.cpuUsage();
    let result: Result | undefined;
    runFor(timeout, () => {
      result = match(test);
    });
    if (result !== undefined) return result;
    const { user, system } = process.cpuUsage(before);
    if ((user + system) / 1000 >= allowanceMs / 4) return 'timeout';
  }
}

parentPort?.on('message', async (jobs: Sent[]) => {
  const tests = await Promise.all(jobs.map(prepare));
  parentPort?.postMessage(
    pace === 'quick'
      ? matchQuickly(tests)
      : tests.map((test, at) => matchPatiently(test, jobs[at]?.hasOverrun ? OVERRUN_MS : PATIENT_MS)),
  );
});
