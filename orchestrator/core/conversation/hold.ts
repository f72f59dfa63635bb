import { performCall } from '../calls/call.js';
import { withhold } from '../calls/capture.js';
import { executeTrial } from '../calls/execute.js';
import type { TrialSubject } from '../calls/keys.js';
import type { Recorded } from '../calls/operation.js';
import { type RunState, sealRecord } from '../run/state.js';
import { converse } from './converse.js';

/** Makes or takes each turn's call. Undefined if the run ended first. */
export async function holdConversation(run: RunState, trial: TrialSubject): Promise<Recorded | undefined> {
  const { coordinate } = trial.ids;
  const turns = converse(run.sealed, trial);
  let next = turns.next();
  while (!next.done) {
    const { call, subject } = next.value;
    const options = { recall: run.recall(coordinate, call) };
    const made = await (subject
      ? executeTrial(run, subject, call, options)
      : performCall(run, trial.ids, call, options));
    if (made ? made.record.callStatus === 'cancelled' : run.lifecycle.ending) return undefined;
    next = turns.next(made?.record);
  }
  const record = { ...next.value, salt: run.salt };
  withhold(record, run.sealed.plan.policy.evidence, undefined);
  const stored = sealRecord(record);
  void run.delivery.emit('execution.conversation.ended', { coordinate, recordDigest: stored.digest }, stored);
  const execution = { record, digest: stored.digest };
  run.settleCall(execution);
  return execution;
}
