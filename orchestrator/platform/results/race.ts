import { followRace } from '../../core/analysis/race-course.js';
import { isRace } from '../../core/plan/race.js';
import type { RunRef } from '../../store/subjects.js';
import { StoredRun } from '../runs/documents.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { heartbeatOf } from '../runs/status.js';
import { withTable } from './result.js';

/** From the run's owner while it lasts, and afterwards from its scores. */
export async function getRace(orchestrator: Orchestrator, ref: RunRef) {
  const { store } = orchestrator;
  const run = await StoredRun.open(store, ref);
  const [plan, report] = await Promise.all([run.plan(), run.report()]);
  if (!report) return { entrants: (await heartbeatOf(orchestrator, ref))?.entrants };
  if (!isRace(plan)) return {};
  const { table } = await withTable(store, { run, plan, report });
  return { entrants: followRace(plan, table, table)() };
}
