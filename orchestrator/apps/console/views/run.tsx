import { pathTo } from '../paths.js';
import { Overview } from '../report/overview.js';
import { SealedPlan } from '../report/sealed-plan.js';
import { useMayOpen } from '../roles.js';
import { Folded } from '../ui/values.js';
import { RunFrame } from './run-frame.js';
import { PrefetchSamples } from './samples.js';
import { Unreported } from './unreported.js';

export function RunView() {
  const hasSamples = useMayOpen()('samples');
  return (
    <RunFrame>
      {({ run, plan, report }) =>
        report ? (
          <>
            <Overview
              plan={plan}
              report={report}
              linkToSamples={
                hasSamples ? (params) => pathTo('samples', { run: run.runId, ...params }) : undefined
              }
            />
            {hasSamples && <PrefetchSamples runId={run.runId} />}
          </>
        ) : (
          <Unreported run={run} />
        )
      }
    </RunFrame>
  );
}

export function PlanView() {
  return (
    <RunFrame>
      {({ run, plan }) => (
        <>
          <SealedPlan plan={plan} planDigest={run.planDigest} />
          <Folded label="The whole plan, as JSON" value={plan} />
        </>
      )}
    </RunFrame>
  );
}
