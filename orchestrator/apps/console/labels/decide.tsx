import { useMutation } from '@tanstack/react-query';
import { api } from '../api.js';
import { useRole } from '../roles.js';
import { goTo } from '../route.js';
import { Problem } from '../ui/load.js';

/** The same contract, built on this run at a depth that allows no call. */
async function decide(runId: string): Promise<void> {
  const [{ contractJson, baseline }, { run: labelled }] = await Promise.all([
    api.runs.getSubmission({ runId }),
    api.runs.getRun({ runId }),
  ]);
  const reuse = { runId, depth: 'evaluation' };
  const { run } = await api.runs.submitRun({ contractJson, baseline, reuse, tags: labelled?.tags });
  goTo('run', { run: run?.runId });
}

export function Decide({ runId }: { runId: string }) {
  const { mutate, isPending, error } = useMutation({ mutationFn: decide });
  if (!useRole('dispatcher')) return null;
  return (
    <>
      <div className="row">
        <button type="button" className="primary" disabled={isPending} onClick={() => mutate(runId)}>
          Decide with these labels
        </button>
        <span className="muted">It makes no call.</span>
      </div>
      {error && <Problem error={error} />}
    </>
  );
}
