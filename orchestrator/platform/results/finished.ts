import { EvalmeshError } from '../../../schemas/errors.js';
import type { Plan } from '../../../schemas/plan.js';
import type { Report } from '../../../schemas/report.js';
import type { Store } from '../../store/store.js';
import type { RunRef } from '../../store/subjects.js';
import { AccessLedger } from '../access/ledger.js';
import { StoredRun } from '../runs/documents.js';
import { evidenceOf } from '../runs/sources.js';

/** A run that has a report. */
export interface Finished {
  run: StoredRun;
  plan: Plan;
  report: Report;
}

export async function openFinished(store: Store, ref: RunRef): Promise<Finished> {
  const run = await StoredRun.open(store, ref);
  const [plan, report] = await Promise.all([run.plan(), run.requireReport()]);
  return { run, plan, report };
}

/** Returns the runs that hold its evidence. */
export async function assertNotErased(store: Store, run: StoredRun): Promise<string[]> {
  const { erasedRuns } = await AccessLedger.read(store, run.ref.tenant);
  const runIds = (await evidenceOf(store, run)).map(({ runId }) => runId);
  const erased = runIds.findLast((runId) => erasedRuns.has(runId));
  if (erased !== undefined)
    throw new EvalmeshError('GOLD_ERASED', `the gold of run ${erased} has been erased`);
  return runIds;
}
