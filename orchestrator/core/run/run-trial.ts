import type { CallOptions } from '../calls/call.js';
import { executeTrial } from '../calls/execute.js';
import { scoreTrial } from '../calls/score.js';
import { must } from '../plan/checks.js';
import type { Recorded, RunState } from './state.js';

/** Executes a trial, unless its execution is given, and scores it. */
export async function runTrial(
  run: RunState,
  coordinate: number,
  how: CallOptions | Recorded,
): Promise<void> {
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
  if (execution?.record.retrying) run.stop.cutShort = true;
  // Scoring waits for the execution to be durable, which puts it where the next calls are already under way.
  if (!('record' in how) || run.options.executeOnly) await run.delivery.flushed();
  if (!run.options.executeOnly && execution && execution.record.callStatus !== 'cancelled')
    return scoreTrial(run, ids, sample, execution);
}
