import type { Partition } from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../../../schemas/plan.js';
import { runsOf } from '../../../views/history.js';
import { api, queries, runQuery } from '../api.js';

export type Planned = Partition & { plan: Plan; number: number };

/** Each partition comes with a plan, which says how its numbers read. */
export async function loadHistory(contractId: string, pageToken?: string) {
  const history = await api.results.getContractHistory({ contractId, pageToken });
  const partitions = history.partitions.map(async (partition, at): Promise<Planned> => {
    const { plan } = await queries.fetchQuery(runQuery(runsOf(partition)[0]?.run?.runId ?? ''));
    return { ...partition, plan, number: at + 1 };
  });
  return { ...history, partitions: await Promise.all(partitions) };
}
