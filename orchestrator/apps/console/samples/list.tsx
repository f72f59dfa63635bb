import { useQuery } from '@tanstack/react-query';
import { useEffect, useRef } from 'react';
import { formatCount } from '../../../views/numbers.js';
import { api } from '../api.js';
import { pathTo } from '../paths.js';
import { SampleTable } from '../report/sample-table.js';
import { useRole } from '../roles.js';
import { goTo } from '../route.js';
import { Empty } from '../ui/layout.js';
import { Problem } from '../ui/load.js';
import { isErased } from './list-query.js';
import { type Listed, lastOpened } from './listed.js';
import { Toolbar } from './toolbar.js';

export function SampleList(props: Listed) {
  const { list, params } = props;
  const { samples, offset, matchCount, previousPageToken, nextPageToken } = list;
  const turnTo = (page: string) => goTo('samples', { ...params, page });
  return (
    <>
      <Toolbar {...props} />
      {samples.length > 0 ? (
        <Rows {...props} />
      ) : (
        <Empty title="No sample matches">Try another filter, search or metric.</Empty>
      )}
      {samples.length < matchCount && (
        <nav className="row pager" aria-label="Pages">
          <span className="muted">
            {formatCount(offset + 1)} to {formatCount(offset + samples.length)} of {formatCount(matchCount)}
          </span>
          <button type="button" disabled={offset === 0} onClick={() => turnTo(previousPageToken)}>
            Previous page
          </button>
          <button type="button" disabled={!nextPageToken} onClick={() => turnTo(nextPageToken)}>
            Next page
          </button>
        </nav>
      )}
    </>
  );
}

function Rows({ plan, list, params }: Listed) {
  const hasGold = useRole('gold');
  const request = { runId: params.run, sampleIds: list.samples.map(({ sampleId }) => sampleId) };
  // Asked for apart from the scores, which need not wait for it. Never kept: each showing is a journalled read.
  const { data, error } = useQuery({
    queryKey: ['previews', request],
    queryFn: () => api.results.previewSamples(request),
    enabled: hasGold,
    gcTime: 0,
  });
  const card = useRef<HTMLDivElement>(null);
  const current = useRef(lastOpened.get(params.run)).current;
  useEffect(() => {
    const link = card.current?.querySelector<HTMLElement>('[aria-current] a');
    lastOpened.delete(params.run);
    link?.focus({ preventScroll: true });
    link?.scrollIntoView({ block: 'center' });
  }, [params.run]);
  return (
    <div className="card" ref={card}>
      {error && !isErased(error) && <Problem error={error} />}
      <SampleTable
        {...{ plan, list, current }}
        previews={hasGold && !error ? (data?.previews ?? []) : undefined}
        linkTo={(sample) => pathTo('samples', { ...params, page: undefined, sample })}
      />
      {data && <small>Showing and searching inputs and outputs is recorded in the access journal.</small>}
      {error && isErased(error) && (
        <small>The gold has been erased, so only ids are shown and searched.</small>
      )}
    </div>
  );
}
