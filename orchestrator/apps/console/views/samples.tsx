import { keepPreviousData, usePrefetchQuery, useQuery } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import type { Plan } from '../../../../schemas/plan.js';
import { explainOutcome } from '../../../views/outcome.js';
import type { Params } from '../paths.js';
import { useRole } from '../roles.js';
import { SampleList } from '../samples/list.js';
import { listQuery } from '../samples/list-query.js';
import { OneSample } from '../samples/one-sample.js';
import { Load } from '../ui/load.js';
import { RunFrame } from './run-frame.js';
import { Unreported } from './unreported.js';

/** A search of the gold reads the whole run and is journalled, so it waits for a pause in the typing. */
const TYPING_PAUSE_MS = 300;

/** A large run's first listing loads its scores on the server, so it starts while the overview is read. */
export function PrefetchSamples({ plan, runId }: { plan: Plan; runId: string }) {
  usePrefetchQuery(listQuery(plan, { run: runId }));
  return null;
}

export function SamplesView(params: Params) {
  return (
    <RunFrame>
      {({ run, plan, report }) =>
        report ? (
          <>
            {report.status.runStatus !== 'completed' && !params.sample && (
              <p className="banner fault">{explainOutcome(plan, report).sentences[0]}</p>
            )}
            <Samples plan={plan} params={params} />
          </>
        ) : (
          <Unreported run={run} plan={plan} />
        )
      }
    </RunFrame>
  );
}

function Samples({ plan, params }: { plan: Plan; params: Params }) {
  const hasGold = useRole('gold');
  const [search, setSearch] = useState(params.search);
  useEffect(() => {
    const timer = setTimeout(setSearch, hasGold ? TYPING_PAUSE_MS : 0, params.search);
    return () => clearTimeout(timer);
  }, [params.search, hasGold]);
  const query = useQuery({
    ...listQuery(plan, { ...params, search }, hasGold),
    placeholderData: keepPreviousData,
  });
  return (
    <Load query={query}>
      {(list) =>
        params.sample ? (
          <OneSample {...{ plan, list, params }} />
        ) : (
          // A sample's answer has the first page, which need not be the one that is wanted.
          !list.place && <SampleList {...{ plan, list, params }} />
        )
      }
    </Load>
  );
}
