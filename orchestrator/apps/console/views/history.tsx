import { useQuery } from '@tanstack/react-query';
import { leadingAnalysisId, runsOf } from '../../../views/history.js';
import { facetsQuery } from '../api.js';
import { loadHistory } from '../history/history.js';
import { PartitionCard } from '../history/partition.js';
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
        const runs = partitions.flatMap(runsOf);
        if (runs.length + damagedRunIds.length === 0) return <NoHistory />;
        const analysisIds = runs.flatMap(({ estimates }) => estimates.map(({ analysisId }) => analysisId));
        const analysisId = analysisIds.find((id) => id === analysis) ?? leadingAnalysisId(runs);
        return (
          <>
            {damagedRunIds.length > 0 && (
              <p className="banner" role="alert">
                Damaged, and left out: {damagedRunIds.join(', ')}.
              </p>
            )}
            {analysisId && <Trend partitions={partitions} analysisId={analysisId} options={analysisIds} />}
            {partitions.toReversed().map((partition) => (
              <PartitionCard key={partition.partitionId} partition={partition} analysisId={analysisId} />
            ))}
            <Pager next={nextPageToken} />
          </>
        );
      }}
    </Load>
  );
}
