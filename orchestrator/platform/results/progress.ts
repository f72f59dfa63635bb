import type { Report } from '../../../schemas/report.js';

/** How far a finished run got, in trials. A call that was cut short by the run's end neither ended nor failed. */
export function progressOf({ bundles: { execution, evaluation } }: Report) {
  const { planned, notStarted, completed } = evaluation.coverage;
  if (notStarted < planned)
    return { total: planned, completed: planned - notStarted, failed: planned - notStarted - completed };
  const { succeeded, failed } = execution.coverage;
  return { total: planned, completed: succeeded + failed, failed };
}
