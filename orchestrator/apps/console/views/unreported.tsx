import { useMutation, useQuery } from '@tanstack/react-query';
import { api, queries, runQuery } from '../api.js';
import { Race } from '../report/race.js';
import type { RunData } from '../report/run-data.js';
import { useRole } from '../roles.js';
import { dotted } from '../ui/layout.js';
import { Problem } from '../ui/load.js';
import { RunProgress } from '../ui/run-status.js';
import { raceQuery } from './race-query.js';

/** Stands in for the results of a run that has no report. */
export function Unreported({ run, plan }: RunData) {
  const { runId, status, finishTime, errorCode, waitingFor } = run;
  const canCancel = useRole('dispatcher');
  const cancel = useMutation({
    mutationFn: () => api.runs.cancelRun({ runId }),
    onSuccess: () => queries.invalidateQueries(runQuery(runId)),
  });
  const race = useQuery(raceQuery(runId, plan, !finishTime));
  const ask = () =>
    confirm(`Cancel ${runId}? It cannot be resumed. What it has recorded is kept.`) && cancel.mutate();
  return (
    <>
      <section className={`banner verdict ${finishTime ? 'fault' : 'live'}`} aria-label="Status">
        <h2>{status.toUpperCase()}</h2>
        <p className="lead">
          {finishTime
            ? dotted('The run ended without a report', errorCode)
            : 'The results appear here when the run ends.'}
        </p>
        <RunProgress run={run} />
        {waitingFor && <p>Waiting for {waitingFor}.</p>}
        {!finishTime && canCancel && (
          <button type="button" disabled={cancel.isPending || cancel.isSuccess} onClick={ask}>
            {cancel.isSuccess ? 'Cancelling…' : 'Cancel run'}
          </button>
        )}
        {cancel.error && <Problem error={cancel.error} />}
      </section>
      {!finishTime && <Race plan={plan} entrants={race.data?.entrants} />}
    </>
  );
}
