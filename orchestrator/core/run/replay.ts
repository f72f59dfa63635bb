import { IDENTITY_CHANGED, IDENTITY_UNCONFIRMED } from '../../../schemas/calls.js';
import type { RunEvent } from '../../../schemas/event.js';
import type { CallRecord, EvidenceRecord, Stage } from '../../../schemas/record.js';
import { must } from '../plan/checks.js';
import type { History } from '../ports.js';
import type { Inherited, RunState } from './state.js';

/**
 * Rebuilds a run from what its earlier owners wrote.
 * A call that went out and has no result is abandoned, to go again.
 */
export async function replay(run: RunState, history: History): Promise<void> {
  const open = new Map<string, { stage: Stage; data: RunEvent<'execution.attempt.abandoned'>['data'] }>();

  for await (const { events, records } of history) {
    let named = 0;
    for (const event of events) {
      const { eventKind, data } = event;
      run.delivery.nextSequence = event.sequence + 1;
      run.announced.add(eventKind);
      // biome-ignore lint/style/noRestrictedGlobals: parses a recorded time, and reads no clock
      if (eventKind === 'execution.run.started') run.started = { at: event.time, ms: Date.parse(event.time) };
      if ('reasonCode' in data) recallDoubt(run, data.reasonCode);
      if ('recordDigest' in data)
        inherit(run, JSON.parse(must(records[named++]).text), data.recordDigest, 'callId' in data);
      if (!('callId' in data)) continue;

      const { coordinate, callId, attemptNumber } = data;
      const stage = eventKind.startsWith('execution.') ? 'execution' : 'evaluation';
      if (eventKind.endsWith('.started')) {
        run.budget.count(stage, coordinate);
        open.set(`${coordinate}/${callId}`, { stage, data: { coordinate, callId, attemptNumber } });
      } else {
        open.delete(`${coordinate}/${callId}`);
        if ('unsent' in data) run.budget.refund(stage, coordinate);
        else if (eventKind.endsWith('.abandoned')) abandon(run, stage, coordinate, callId);
      }
    }
  }
  for (const { stage, data } of open.values()) {
    abandon(run, stage, data.coordinate, data.callId);
    void run.delivery.emit(`${stage}.attempt.abandoned`, data);
  }
}

/** The last check of the services leaves no record, and by now the right ones may answer again. */
function recallDoubt({ stop }: RunState, code: string | undefined): void {
  if (code !== IDENTITY_CHANGED && code !== IDENTITY_UNCONFIRMED) return;
  const message = 'An earlier owner of this run could not confirm that its services were the sealed ones.';
  stop.discredit({ code, stage: 'infrastructure', message });
}

function inherit(run: RunState, record: EvidenceRecord, digest: string, called: boolean): void {
  if (record.recordKind === 'score') {
    if (record.observations.some(({ reasonCode }) => reasonCode === 'budget-exhausted'))
      run.budget.recallRefusal('evaluation', record.coordinate);
    run.settleScore(record, digest);
    return;
  }
  const { stage, coordinate, callId, callStatus, retrying, attempts, output } = record;
  if (called) run.budget.spend(stage, coordinate, attempts.at(-1));
  if (called && wasRefusedRetry(run, record)) run.budget.recallRefusal(stage, coordinate);
  if (!retrying) run.settleCall({ record, digest });
  // Nothing more is done with an execution that is not to be scored, or with a reply that was not captured.
  const needed =
    retrying ||
    (stage === 'execution' ? !run.options.executeOnly : callStatus !== 'completed' || output !== undefined);
  inheritedCall(run, coordinate, callId).recorded = needed ? { record, digest } : undefined;
  if (!needed && stage === 'execution') run.inherited.delete(coordinate);
}

function wasRefusedRetry({ sealed }: RunState, { stage, retrying, attempts }: CallRecord): boolean {
  const { maxAttempts, retryableErrorCodes } = sealed.plan.policy[stage].retry;
  if (retrying || !retryableErrorCodes.includes(attempts.at(-1)?.error?.code ?? '')) return false;
  // An earlier run's attempts end with one that has no backoff.
  const earlier = attempts.slice(0, -1).findLastIndex(({ backoffMs }) => backoffMs === undefined) + 1;
  return attempts.length - earlier < maxAttempts;
}

function abandon(run: RunState, stage: Stage, coordinate: number, callId: string): void {
  inheritedCall(run, coordinate, callId).abandoned++;
  run.budget.spend(stage, coordinate);
  run.ledger.addLost(stage, coordinate);
}

function inheritedCall({ inherited }: RunState, coordinate: number, callId: string): Inherited {
  const calls = inherited.get(coordinate) ?? new Map<string, Inherited>();
  const call = calls.get(callId) ?? { abandoned: 0 };
  inherited.set(coordinate, calls.set(callId, call));
  return call;
}
