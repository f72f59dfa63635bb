import { useQuery } from '@tanstack/react-query';
import { followSeries, listStretches } from '../../../views/history.js';
import { facetsQuery } from '../api.js';
import { loadHistory } from '../history/history.js';
import { StretchCard } from '../history/stretch.js';
import { Trend } from '../history/trend.js';
import type { Params } from '../paths.js';
import { Choice, Pager } from '../ui/controls.js';
import { Empty, PageHeading } from '../ui/layout.js';
import { Load } from '../ui/load.js';

export function HistoryView(params: Params) {
  const facets = useQuery(facetsQuery);
  return (
    <Load query={facets}>
      {({ contractIds }) => {
        const contract = params.contract ?? contractIds[0];
        return (
          <>
            <PageHeading title="History" note="Only runs that were measured alike are joined.">
              {contract && <Choice name="contract" label="Contract" value={contract} options={contractIds} />}
            </PageHeading>
            {contract ? <History {...params} contract={contract} /> : <NoHistory />}
          </>
        );
      }}
    </Load>
  );
}

function NoHistory() {
  return (
    <Empty title="No finished runs yet">Each finished run of a contract adds a point to its history.</Empty>
  );
}

function History({ contract, analysis, page }: Params & { contract: string }) {
  const query = useQuery({
    queryKey: ['history', contract, page],
    queryFn: () => loadHistory(contract, page),
  });
  return (
    <Load query={query}>
      {({ partitions, nextPageToken, damagedRunIds }) => {
        const stretches = listStretches(partitions);
        const runs = stretches.flatMap(({ entries }) => entries);
        if (runs.length + damagedRunIds.length === 0) return <NoHistory />;
        const analysisIds = runs.flatMap(({ estimates }) => estimates.map(({ analysisId }) => analysisId));
        const series = followSeries(
          runs,
          analysisIds.find((id) => id === analysis),
        );
        return (
          <>
            {damagedRunIds.length > 0 && (
              <p className="banner" role="alert">
                Damaged, and left out: {damagedRunIds.join(', ')}.
              </p>
            )}
            <Trend stretches={stretches} series={series} options={analysisIds} />
            {stretches.toReversed().map((stretch) => (
              <StretchCard key={stretch.entries[0]?.run?.runId} stretch={stretch} series={series} />
            ))}
            <Pager next={nextPageToken} />
          </>
        );
      }}
    </Load>
  );
}
