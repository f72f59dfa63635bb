// A platform that keeps several runs going, and turns to the other replica whenever one fails it.
import { setTimeout as sleep } from 'node:timers/promises';
import { Code, ConnectError } from '@connectrpc/connect';
import { RunService } from '../../proto/gen/evalmesh/v1/run_service_pb.js';
import { contractOf } from '../support/runs.js';

export const SAMPLES = 60;
const PATIENCE_MS = 4000;
const PASSING = [Code.Unavailable, Code.DeadlineExceeded, Code.Aborted, Code.Canceled];

// A call that dies with its service has failed, so the contract asks for it to be tried again.
const stage = {
  maxConcurrency: 8,
  timeoutMs: 3000,
  maxUnavailableMs: 120_000,
  retry: {
    maxAttempts: 20,
    retryableErrorCodes: ['timeout', 'transport-error'],
    backoff: { backoffKind: 'fixed', initialDelayMs: 100 },
  },
};
const implementation = { registryId: 'evaluator:threshold', version: '1' };
const contractJson = JSON.stringify(
  contractOf(SAMPLES, {
    evaluators: [{ evaluatorKind: 'custom', evaluatorId: 'threshold', implementation }],
    policy: { execution: stage, evaluation: stage },
  }),
);

export class Workload {
  readonly accepted: string[] = [];
  readonly unfinished = new Set<string>();
  /** As each run's watcher was told. */
  readonly statuses = new Map<string, string>();
  private isOver = false;
  private lanes = [];
  private turn = 0;

  constructor(private readonly replicas) {}

  start(lanes: number): void {
    this.lanes = Array.from({ length: lanes }, async (_, lane) => {
      for (let count = 0; !this.isOver; count++) await this.run(`run-${lane}-${count}`);
    });
    Promise.all(this.lanes).catch(() => {});
  }

  /** Submits no more, and waits for the rest. */
  async finish(): Promise<void> {
    this.isOver = true;
    await Promise.all(this.lanes);
  }

  async run(runId: string): Promise<void> {
    await this.ask((runs, options) => runs.submitRun({ runId, contractJson }, options));
    this.accepted.push(runId);
    this.unfinished.add(runId);
    await this.ask(async (runs, options) => {
      for await (const { run } of runs.watchRun({ runId }, options)) this.statuses.set(runId, run.status);
    });
    this.unfinished.delete(runId);
  }

  private async ask(request) {
    for (; ; await sleep(100)) {
      const { client } = this.replicas[this.turn++ % this.replicas.length];
      try {
        return await request(client(RunService), { signal: AbortSignal.timeout(PATIENCE_MS) });
      } catch (error) {
        if (!PASSING.includes(ConnectError.from(error).code)) throw error;
      }
    }
  }
}
