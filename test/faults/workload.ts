// A platform that keeps one run of each kind going, and turns to the other replica whenever one fails it.
import { setTimeout as sleep } from 'node:timers/promises';
import { Code, ConnectError } from '@connectrpc/connect';
import { vi } from 'vitest';
import { RunService } from '../../proto/gen/evalmesh/v1/run_service_pb.js';
import { contractOf } from '../support/runs.js';

const SAMPLES = 40;
/** Enough for half of a run's executor calls. */
export const TIGHT_BUDGET = SAMPLES;
const PATIENCE_MS = 4000;
const STUCK_MS = 600_000;
const PASSING = [
  Code.Unavailable,
  Code.DeadlineExceeded,
  Code.Aborted,
  Code.Canceled,
  Code.ResourceExhausted,
];

// A call that dies with its service has failed, so the contract asks for it to be tried again.
const stage = {
  maxConcurrency: 4,
  timeoutMs: 3000,
  maxUnavailableMs: STUCK_MS,
  retry: {
    maxAttempts: 100,
    retryableErrorCodes: ['timeout', 'transport-error'],
    backoff: { backoffKind: 'fixed', initialDelayMs: 100 },
  },
};
const implementation = { registryId: 'evaluator:threshold', version: '1' };
const contractWith = (contractId: string, { budget = undefined, ...overrides } = {}) =>
  JSON.stringify(
    contractOf(SAMPLES, {
      contractId,
      evaluators: [{ evaluatorKind: 'custom', evaluatorId: 'threshold', implementation }],
      policy: { execution: stage, evaluation: stage, budget },
      ...overrides,
    }),
  );
const variants = Object.entries({ poor: 1, old: 3, new: 8 }).map(([variantId, skill]) => ({
  variantId,
  executor: { registryId: 'executor:solver', version: '1', config: { skill } },
}));
const plain = contractWith('plain');

/** The request of each kind of run. A `reusing` run builds on the `partial` one before it. */
const KINDS = {
  plain: { contractJson: plain },
  partial: { contractJson: plain, partial: { limit: SAMPLES / 2 } },
  reusing: { contractJson: plain },
  racing: {
    contractJson: contractWith('racing', {
      variants,
      decision: { decisionKind: 'best-variant', metricId: 'correct', margin: 0.3, stopping: 'sequential' },
    }),
  },
  budgeted: { contractJson: contractWith('budgeted', { budget: { run: { maxInvocations: 100_000 } } }) },
  exhausted: {
    contractJson: contractWith('exhausted', { budget: { execution: { maxInvocations: TIGHT_BUDGET } } }),
  },
};
const LANES = [['plain'], ['partial', 'reusing'], ['racing'], ['budgeted', 'exhausted']];

export interface Accepted {
  runId: string;
  kind: string;
  sourceId?: string;
  /** As its watcher was told. */
  status?: string;
  durationMs?: number;
}

export class Workload {
  readonly accepted: Accepted[] = [];
  /** Rises whenever a watcher sees a run get further. */
  private steps = 0;
  /** Rejects as soon as a client meets an error that it need not expect. */
  done: Promise<unknown>;
  private isOver = false;
  private turn = 0;

  constructor(private readonly replicas) {}

  /** One run of each kind. Their ids are `undisturbed-KIND`. */
  runUndisturbed(): Promise<unknown> {
    return Promise.all(LANES.map((kinds) => this.runEach(kinds, 'undisturbed')));
  }

  start(): void {
    const lanes = LANES.map(async (kinds) => {
      for (let count = 0; !this.isOver; count++) await this.runEach(kinds, `${count}`);
    });
    this.done = Promise.all(lanes);
  }

  /** Resolves when some run has got further. */
  async movement(): Promise<void> {
    const { steps } = this;
    await vi.waitUntil(() => this.steps > steps, STUCK_MS / 2);
  }

  /** Submits no more. */
  stop(): void {
    this.isOver = true;
  }

  /** Repeats a request, on each replica in turn, for as long as it fails in a way that may pass. */
  async ask(what: string, request, passing = PASSING) {
    for (const deadline = Date.now() + STUCK_MS; Date.now() < deadline; await sleep(100)) {
      const { client } = this.replicas[this.turn++ % this.replicas.length];
      try {
        return await request(client, { signal: AbortSignal.timeout(PATIENCE_MS) });
      } catch (cause) {
        if (!passing.includes(ConnectError.from(cause).code)) throw new Error(`${what}: ${cause}`, { cause });
      }
    }
    throw new Error(`${what} is stuck`);
  }

  private async runEach(kinds: string[], name: string): Promise<void> {
    for (const kind of kinds) {
      const sourceId = kind === 'reusing' ? `${name}-partial` : undefined;
      await this.run({ runId: `${name}-${kind}`, kind, sourceId });
    }
  }

  private async run(run: Accepted): Promise<void> {
    const { runId, kind, sourceId } = run;
    const request = { runId, ...KINDS[kind], reuse: sourceId && { runId: sourceId } };
    const submit = () =>
      this.ask(`submitting ${runId}`, (client, options) => client(RunService).submitRun(request, options));
    // Two clients race to submit each plain run, one on each replica.
    await Promise.all(kind === 'plain' ? [submit(), submit()] : [submit()]);
    this.accepted.push(run);
    const startMs = Date.now();
    let completed = 0;
    await this.ask(`watching ${runId}`, async (client, options) => {
      for await (const { run: seen } of client(RunService).watchRun({ runId }, options)) {
        run.status = seen.status;
        if (!(seen.progress?.completed > completed)) continue;
        completed = seen.progress.completed;
        this.steps++;
      }
    });
    run.durationMs = Date.now() - startMs;
  }
}
