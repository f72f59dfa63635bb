import type { CallCounts } from '../../../../proto/gen/evalmesh/v1/run_service_pb.js';
import type { Plan } from '../../../../schemas/plan.js';
import { serviceKey } from '../../../../schemas/service.js';
import { datasetVersionOf } from '../../../core/plan/dataset-version.js';
import { countOf, formatDuration } from '../../../views/numbers.js';
import { explainPlannedCalls } from '../../../views/reuse.js';
import { paint } from '../terminal.js';

function listSome(names: readonly string[], most: number): string {
  return names.slice(0, most).join(', ') + (names.length > most ? `, and ${names.length - most} more` : '');
}

export function formatPlan(
  plan: Plan,
  planDigest: string,
  ignoredColumns: readonly string[],
  calls: readonly CallCounts[],
): string {
  const { dataset, variants, evaluators, experiment, decision, policy, work } = plan;
  const { maxConcurrency, timeoutMs, retry } = policy.execution;
  const limit = timeoutMs === null ? 'no time limit' : `${formatDuration(timeoutMs)} each`;
  const sections: Record<string, string[]> = {
    Contract: [`${plan.contractId} ${plan.contractVersion}`],
    Dataset: [
      `${dataset.datasetId} ${datasetVersionOf(plan)}, ${countOf(dataset.sampleCount, 'sample')}`,
      ...(ignoredColumns.length > 0
        ? [
            `ignores ${countOf(ignoredColumns.length, 'column')}: ${listSome(
              ignoredColumns.map((name) => JSON.stringify(name)),
              50,
            )}`,
          ]
        : []),
    ],
    Variants: variants.map(({ variantId, executor }) => `${variantId}: ${serviceKey(executor)}`),
    Evaluators: evaluators.map(({ evaluatorId, metrics, runtimes }) => {
      const names = metrics.map(({ metricId }) => metricId);
      const services = [...new Set(runtimes.map(({ descriptor }) => serviceKey(descriptor)))];
      return `${evaluatorId}: ${listSome(names, 8)}${services.length > 0 ? ` (${services.join(', ')})` : ''}`;
    }),
    Design: [`${experiment.sampling.samplingKind}, ${countOf(experiment.trials, 'trial')} of each sample`],
    Decision: [
      decision
        ? (decision.decisionKind === 'best-variant'
            ? `the best variant on ${decision.metricId}`
            : decision.analysisId) +
          ('stopping' in decision && decision.stopping === 'sequential' ? ', stopping once certain' : '')
        : 'none',
    ],
    Work: [
      `${countOf(work.executorCalls, 'executor call')} and ${countOf(work.evaluatorCalls, 'scoring call')}, before retries and reuse`,
      `up to ${maxConcurrency} at a time, ${limit}, ${countOf(retry.maxAttempts, 'attempt')}`,
    ],
    Reuse: plan.reuse ? explainPlannedCalls(plan.reuse.runIds, calls) : [],
    Digest: [planDigest],
  };
  return Object.entries(sections)
    .flatMap(([name, lines]) =>
      lines.map((line, at) => paint((at ? '' : name).padEnd(12), 'dim') + paint(line)),
    )
    .join('\n');
}
