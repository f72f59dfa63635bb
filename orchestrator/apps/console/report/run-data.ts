import type {
  Entrant,
  GetSampleResponse,
  ListSamplesResponse,
} from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { GetRunResponse, Run } from '../../../../proto/gen/evalmesh/v1/run_service_pb.js';
import type { Plan } from '../../../../schemas/plan.js';
import type { Report } from '../../../../schemas/report.js';

export interface RunData {
  run: Run;
  plan: Plan;
  /** Absent until the end, and for a run that failed before it could report. */
  report?: Report;
}

/** What an exported report shows. */
export interface ReportData extends RunData {
  report: Report;
  /** Absent once the run's gold is erased, unless it was listed before. */
  samples?: ListSamplesResponse;
  /** Gold, in the order of `samples`. */
  contents?: GetSampleResponse[];
  entrants?: Entrant[];
}

/** What each part of an overview is given. */
export interface Reported {
  plan: Plan;
  report: Report;
  /** Of a race. */
  entrants?: Entrant[];
}

export function readRun({ run, planJson, reportJson }: GetRunResponse): RunData {
  if (!run) throw new Error('the reply has no run');
  return { run, plan: JSON.parse(planJson), report: reportJson ? JSON.parse(reportJson) : undefined };
}
