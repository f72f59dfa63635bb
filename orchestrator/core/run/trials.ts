import type { CallRecord, EvidenceRecord, SealedRecord, Stage } from '../../../schemas/record.js';
import type { ExecutionBundle, Report } from '../../../schemas/report.js';
import { must } from '../plan/checks.js';
import { measurementOf, type Reuse } from '../reuse.js';
import type { Block, CallOptions } from './call.js';
import { executeTrial } from './execute.js';
import { RecordDigests } from './record-digests.js';
import { schedule } from './schedule.js';
import { scoreTrial } from './score.js';
import { SequentialMonitor } from './sequential.js';
import { Slots } from './slots.js';
import type { Recorded, RunState } from './state.js';

const TRANSIENT_CODES = [
  'timeout',
  'transport-error',
  'unavailable',
  'rate-limited',
  'abandoned-too-often',
  'OMK_SUBPROCESS_COMMAND_TIMEOUT',
];
const REUSE_WINDOW = 512;

/** What the way that the trials were run adds to the execution's bundle. */
export type Course = Pick<ExecutionBundle, 'sequential' | 'retried'>;

/** A sliding window of trials. A slow one holds its own place and nothing else, and scoring overlaps execution. */
class Window {
  private readonly slots: Slots;
  private error: { cause: unknown } | undefined;

  constructor(
    private readonly run: RunState,
    private readonly size: number,
  ) {
    this.slots = new Slots(size);
  }

  /** Returns a promise only when the window is full. */
  start(task: () => Promise<void>): Promise<void> | undefined {
    const begin = () => void task().then(this.release, this.crash);
    const turn = this.slots.acquire();
    return turn ? turn.then(begin) : void begin();
  }

  async close(): Promise<void> {
    for (let taken = 0; taken < this.size; taken++) await this.slots.acquire();
    if (this.error) throw this.error.cause;
  }

  private readonly release = (): void => this.slots.release();

  private readonly crash = (cause: unknown): void => {
    this.error ??= { cause };
    this.run.stop.abort({ status: 'suspended' });
    this.release();
  };
}

export async function runTrials(run: RunState): Promise<Course> {
  const { reuse } = run.options;
  const { execution, evaluation } = run.sealed.plan.policy;
  // Room for calls in flight, for as many waiting to be written, and for as many being announced.
  const size = 3 * execution.maxConcurrency + evaluation.maxConcurrency;
  const window = new Window(run, reuse ? Math.max(size, REUSE_WINDOW) : size);
  let course: () => Course;
  try {
    course = await (reuse ? startReused(run, window, reuse) : startScheduled(run, window));
  } catch (error) {
    run.stop.abort({ status: 'suspended' });
    throw error;
  } finally {
    await window.close();
  }
  return course();
}

async function startScheduled(run: RunState, window: Window): Promise<() => Course> {
  const { sealed, ledger, stop, options } = run;
  const { decision } = sealed.plan;
  const sequential =
    decision?.decisionKind === 'analysis' && decision.stopping === 'sequential' && !options.executeOnly
      ? decision
      : undefined;
  const units = sealed.design.unitOrder(sequential !== undefined);
  const monitor = sequential && new SequentialMonitor(run, units, sequential);
  const start = (coordinate: number, how: CallOptions) =>
    window.start(async () => {
      await runTrial(run, coordinate, how);
      monitor?.advance();
    });
  monitor?.advance();

  // What an earlier owner had executed is scored first, even in a run that is now to stop.
  const begun = new Set([...run.inherited.keys()].filter((coordinate) => ledger.isExecuted(coordinate)));
  for (const coordinate of begun) await start(coordinate, {});

  for (const group of schedule(sealed, units, monitor !== undefined)) {
    if (monitor) await monitor.waitForRoom(group.position);
    if (stop.halt) break;
    const blocks = new Map<number, Block>();
    for (const members of group.blocks) {
      const due = members.filter((coordinate) => !ledger.isExecuted(coordinate));
      const block = { size: due.length };
      for (const coordinate of due) blocks.set(coordinate, block);
    }
    for (const coordinate of group.order) {
      const block = blocks.get(coordinate);
      const full = block && start(coordinate, { block });
      if (full) await full;
    }
  }
  return () => ({
    sequential: monitor && { countedUnits: monitor.stoppedAt ?? units.length, totalUnits: units.length },
  });
}

/** Streams an earlier run's records, and does only the work that the depth of reuse leaves. */
async function startReused(run: RunState, window: Window, { depth, source }: Reuse): Promise<() => Course> {
  const { ledger, stop } = run;
  const { bundles, bundleDigests } = source.report;
  const read =
    depth === 'failed-calls'
      ? new RecordDigests(run.sealed.design.coordinateCount)
      : ledger.digests.execution;
  let retried = 0;
  for await (const batch of source.records('execution')) {
    for (const stored of batch) {
      const record = parse(stored, 'execution');
      if (record?.recordKind !== 'call') continue;
      const { coordinate, attempts } = record;
      const recorded = { record, digest: stored.digest };
      let options: CallOptions | undefined;
      read.set(coordinate, stored.digest);
      if (depth !== 'failed-calls') ledger.addCall(record, stored.digest);
      else if (isTransient(record)) {
        retried++;
        options = { block: { size: 1 }, earlier: attempts };
      } else if (!ledger.isExecuted(coordinate)) {
        void run.delivery.emit(
          'execution.record.reused',
          { coordinate, recordDigest: stored.digest },
          stored,
        );
        run.settleCall(recorded);
      }
      if (depth === 'evaluation' || depth === 'analysis' || stop.halt || isDone(run, coordinate)) continue;
      const full = window.start(() => runTrial(run, coordinate, options ?? recorded));
      if (full) await full;
    }
    await run.options.runtime.pause();
  }
  checkWhole(run, 'execution', read, bundles);
  if (depth === 'evaluation' || depth === 'analysis') {
    for await (const batch of source.records('evaluation')) {
      for (const stored of batch) {
        const record = parse(stored, 'evaluation');
        if (record?.recordKind === 'score') ledger.addScore(record, stored.digest);
        else if (record) ledger.addCall(record, stored.digest);
      }
    }
    checkWhole(run, 'evaluation', ledger.digests.evaluation, bundles);
  }
  const { sequential, unverifiedCost } = bundles.execution;
  if (unverifiedCost) run.budget.unverified.add('execution');
  return () => ({
    sequential,
    retried: { bundleDigest: bundleDigests.execution, calls: retried, first: measurementOf(source.report) },
  });
}

function checkWhole({ stop }: RunState, stage: Stage, read: RecordDigests, bundles: Report['bundles']): void {
  if (read.digest() === bundles[stage].recordsDigest) return;
  const message = `The stored ${stage} records are not the ones that their bundle names.`;
  stop.discredit({ code: 'reused-evidence-mismatch', stage: 'infrastructure', message });
}

/** The record, if it belongs to the stage and no later attempt replaced it. */
function parse({ text }: SealedRecord, stage: Stage): EvidenceRecord | undefined {
  // A score is known by its first key, which saves parsing the half of the evidence that an execution does not need.
  if (stage === 'execution' && text.startsWith('{"recordKind":"score"')) return undefined;
  const record: EvidenceRecord = JSON.parse(text);
  return record.recordKind === 'score' || (record.stage === stage && !record.retrying) ? record : undefined;
}

function isTransient({ attempts }: CallRecord): boolean {
  return TRANSIENT_CODES.includes(attempts.at(-1)?.error?.code ?? '');
}

function isDone({ ledger, options }: RunState, coordinate: number): boolean {
  return options.executeOnly ? ledger.isExecuted(coordinate) : ledger.isScored(coordinate);
}

/** Executes a trial, unless its execution is given, and scores it. */
async function runTrial(run: RunState, coordinate: number, how: CallOptions | Recorded): Promise<void> {
  const { design, plan, samples } = run.sealed;
  const { sample: index, trial: trialIndex, variant } = design.locate(coordinate);
  const sample = must(samples.at(index));
  const ids = {
    coordinate,
    variantId: must(plan.variants[variant]).variantId,
    sampleId: sample.sampleId,
    trialIndex,
  };
  const execution = 'record' in how ? how : await executeTrial(run, ids, sample, how);
  if (run.options.executeOnly) await run.delivery.flushed();
  else if (execution && execution.record.callStatus !== 'cancelled')
    await scoreTrial(run, ids, sample, execution);
}
