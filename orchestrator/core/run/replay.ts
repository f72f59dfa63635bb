import { IDENTITY_CHANGED } from '../../../schemas/calls.js';
import type { RunEvent } from '../../../schemas/event.js';
import type { CallRecord, EvidenceRecord, ScoreRecord, Stage } from '../../../schemas/record.js';
import { isTurn } from '../../../schemas/record.js';
import { outputOf } from '../calls/capture.js';
import { isRetryDue } from '../calls/retry.js';
import { must } from '../plan/checks.js';
import { changedScorers } from '../plan/open.js';
import type { History } from '../ports.js';
import type { Journalled, RunState } from './state.js';

/**
 * Rebuilds a run from what its earlier owners wrote.
 * A call that went out and has no result is abandoned, to go again.
 */
export async function replay(run: RunState, history: History): Promise<void> {
  const open = new Map<string, { stage: Stage; data: RunEvent<'execution.attempt.abandoned'>['data'] }>();
  const { plan } = run.sealed;
  const areScoresCurrent = plan.format !== undefined && !changedScorers(plan);

  for await (const { events, records } of history) {
    let named = 0;
    for (const event of events) {
      const { eventKind, data } = event;
      run.delivery.nextSequence = event.sequence + 1;
      run.announced.add(eventKind);
      // biome-ignore lint/style/noRestrictedGlobals: parses a recorded time, and reads no clock
      if (eventKind === 'execution.run.started') run.started = { at: event.time, ms: Date.parse(event.time) };
      if ('reasonCode' in data) recallDoubt(run, data.reasonCode);
      if ('recordDigest' in data) {
        const record: EvidenceRecord = JSON.parse(must(records[named++]).text);
        if (record.recordKind === 'score') replayScore(run, record, data.recordDigest, areScoresCurrent);
        else {
          // Format 1 did not say in a record that it was reused.
          if (!('callId' in data) && !plan.format) record.reusedFrom ??= plan.reuse?.runIds[0];
          replayCall(run, record, data.recordDigest);
        }
      }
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
function recallDoubt(run: RunState, code: string | undefined): void {
  if (code === IDENTITY_CHANGED)
    run.doubt(
      'infrastructure',
      'An earlier owner of this run found that a service was no longer the sealed one.',
    );
}

/** Scores stand, unless an upgrade has changed a scorer since: one run must not mix two instruments. */
function replayScore(run: RunState, record: ScoreRecord, digest: string, isCurrent: boolean): void {
  if (record.observations.some(({ reasonCode }) => reasonCode === 'budget-exhausted'))
    run.budget.recallRefusal('evaluation', record.coordinate);
  if (isCurrent) run.settleScore(record, digest);
}

function replayCall(run: RunState, record: CallRecord, digest: string): void {
  const { stage, coordinate, callId, callStatus, retrying, attempts, reusedFrom } = record;
  if (!reusedFrom && !record.supplied && !record.conversation) {
    const service = run.serviceOf(record);
    if (service) run.called.add(service);
    run.budget.spend(stage, coordinate, attempts.at(-1));
    if (!retrying && isRetryDue(attempts, run.sealed.plan.policy[stage].retry))
      run.budget.recallRefusal(stage, coordinate);
  }
  if (!retrying) run.settleCall({ record, digest });
  // Nothing more is done with an execution that is not to be scored, or with a reply that was not kept.
  const isNeeded =
    retrying ||
    isTurn(record) ||
    (stage === 'execution'
      ? !run.options.executeOnly
      : callStatus !== 'completed' || outputOf(record) !== undefined);
  journalledCall(run, coordinate, callId).recorded = isNeeded ? { record, digest } : undefined;
  if (!isNeeded && stage === 'execution') run.journalled.delete(coordinate);
}

function abandon(run: RunState, stage: Stage, coordinate: number, callId: string): void {
  journalledCall(run, coordinate, callId).abandoned++;
  run.budget.spend(stage, coordinate);
  run.totals.addLost(stage, coordinate);
}

function journalledCall({ journalled }: RunState, coordinate: number, callId: string): Journalled {
  const calls = journalled.get(coordinate) ?? new Map<string, Journalled>();
  const call = calls.get(callId) ?? { abandoned: 0 };
  journalled.set(coordinate, calls.set(callId, call));
  return call;
}
