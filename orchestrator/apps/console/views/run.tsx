import { useQuery } from '@tanstack/react-query';
import type { SampleScope } from '../../../views/samples.js';
import { pathTo } from '../paths.js';
import { Links } from '../report/links.js';
import { Overview } from '../report/overview.js';
import type { Reported } from '../report/run-data.js';
import { SealedPlan } from '../report/sealed-plan.js';
import { useMayOpen, useRole } from '../roles.js';
import { pathToSamples } from '../samples/list-query.js';
import { Folded } from '../ui/values.js';
import { raceQuery } from './race-query.js';
import { RunFrame } from './run-frame.js';
import { PrefetchSamples } from './samples.js';
import { Unreported } from './unreported.js';

export function RunView() {
  return (
    <RunFrame>
      {({ run, plan, report }) =>
        report ? (
          <Result runId={run.runId} plan={plan} report={report} />
        ) : (
          <Unreported run={run} plan={plan} />
        )
      }
    </RunFrame>
  );
}

function Result({ runId, plan, report }: Reported & { runId: string }) {
  const [hasGold, hasSamples] = [useRole('gold'), useMayOpen()('samples')];
  const race = useQuery(raceQuery(runId, plan, false));
  const links = {
    // A sample's class is gold.
    toSamples: (scope: SampleScope) =>
      !hasSamples || (scope.expected && !hasGold) ? undefined : pathToSamples(plan, runId, scope),
    toRun: (run: string) => pathTo('run', { run }),
  };
  return (
    <Links value={links}>
      <Overview plan={plan} report={report} entrants={race.data?.entrants} />
      {hasSamples && <PrefetchSamples plan={plan} runId={runId} />}
    </Links>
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
