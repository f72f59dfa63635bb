import type { CallRecord, EvidenceRecord, SealedRecord, Stage } from '../../../schemas/record.js';
import { standsIn } from '../../../schemas/record.js';
import type { Report } from '../../../schemas/report.js';
import type { CallOptions } from '../calls/call.js';
import { measurementOf, type Reuse } from '../reuse.js';
import { RecordDigests } from './record-digests.js';
import type { Course } from './report.js';
import { runTrial } from './run-trial.js';
import type { RunState } from './state.js';
import type { Window } from './window.js';

const TRANSIENT_CODES = [
  'timeout',
  'transport-error',
  'unavailable',
  'rate-limited',
  'abandoned-too-often',
  'OMK_SUBPROCESS_COMMAND_TIMEOUT',
];

/** Streams an earlier run's records, and does only the work that the depth of reuse leaves. */
export async function startReused(
  run: RunState,
  window: Window,
  { depth, source }: Reuse,
): Promise<() => Course> {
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

function parse({ text }: SealedRecord, stage: Stage): EvidenceRecord | undefined {
  // A score is known by its first key, which saves parsing the half of the evidence that an execution does
  // not need.
  if (stage === 'execution' && text.startsWith('{"recordKind":"score"')) return undefined;
  const record: EvidenceRecord = JSON.parse(text);
  return standsIn(stage, record) ? record : undefined;
}

function isTransient({ attempts }: CallRecord): boolean {
  return TRANSIENT_CODES.includes(attempts.at(-1)?.error?.code ?? '');
}

function isDone({ ledger, options }: RunState, coordinate: number): boolean {
  return options.executeOnly ? ledger.isExecuted(coordinate) : ledger.isScored(coordinate);
}
