import type { Plan, RuntimeIdentity } from '../../../../schemas/plan.js';
import { serviceKey } from '../../../../schemas/service.js';
import { datasetVersionOf } from '../../../core/plan/dataset-version.js';
import { isBaseline } from '../../../views/baseline.js';
import { countOf, formatDuration } from '../../../views/numbers.js';
import { Card, dotted, Facts, Table } from '../ui/layout.js';
import { Fields } from '../ui/values.js';

/** It leaves out configs, prompts and rubrics, so that an exported report can be passed around. */
export function SealedPlan({ plan, planDigest }: { plan: Plan; planDigest: string }) {
  const { dataset, experiment, decision, policy, work, digests } = plan;
  const { maxConcurrency, timeoutMs, retry } = policy.execution;
  return (
    <>
      <Card title="Sealed plan">
        <Facts
          facts={{
            Cost: (
              <>
                <b>
                  {countOf(work.executorCalls, 'executor call')} and{' '}
                  {countOf(work.evaluatorCalls, 'scoring call')}
                </b>
                , before retries, reuse and stopping early
              </>
            ),
            Contract: `${plan.contractId}, version ${plan.contractVersion}`,
            Dataset: `${dataset.datasetId}, version ${datasetVersionOf({ dataset })}, ${countOf(dataset.sampleCount, 'sample')}`,
            Baseline: plan.baseline && `run ${plan.baseline.runId}`,
            Partial: plan.partial && <Fields value={plan.partial} />,
            Design: `${experiment.sampling.samplingKind}, ${countOf(experiment.trials, 'trial')} of each sample`,
            Limits: dotted(
              `${maxConcurrency} at a time`,
              timeoutMs === null ? 'no time limit' : `${formatDuration(timeoutMs)} each`,
              countOf(retry.maxAttempts, 'attempt'),
            ),
            Decision: decision ? <Fields value={decision} /> : 'none',
          }}
        />
      </Card>
      <Card title="Fingerprints" note="Each covers a service's declaration and its config">
        <Table stacked headings={['Part', 'Service', 'Fingerprint']}>
          {plan.variants
            .filter(({ variantId }) => !isBaseline(plan, variantId))
            .map(({ variantId, runtime }) => (
              <Part key={variantId} name={variantId} note="variant" runtime={runtime} />
            ))}
          {plan.evaluators.flatMap(({ evaluatorId, spec, runtimes }) =>
            (runtimes.length > 0 ? runtimes : [undefined]).map((runtime) => (
              <Part
                key={evaluatorId + runtime?.fingerprint}
                name={evaluatorId}
                note={spec.evaluatorKind}
                runtime={runtime}
              />
            )),
          )}
        </Table>
      </Card>
      <Card title="Digests">
        <Facts
          facts={{
            Plan: <code>{planDigest}</code>,
            Dataset: <code>{digests.datasetDigest}</code>,
            Execution: <code>{digests.executionPlanDigest}</code>,
            Evaluation: <code>{digests.evaluationPlanDigest}</code>,
            Analysis: <code>{digests.analysisPlanDigest}</code>,
            Decision: <code>{digests.decisionPlanDigest}</code>,
          }}
        />
      </Card>
    </>
  );
}

function Part({ name, note, runtime }: { name: string; note: string; runtime?: RuntimeIdentity }) {
  return (
    <tr>
      <td>
        <b>{name}</b> <span className="muted">{note}</span>
      </td>
      <td>{runtime ? serviceKey(runtime.descriptor) : <span className="muted">built in</span>}</td>
      <td>
        <code>{runtime?.fingerprint}</code>
      </td>
    </tr>
  );
}
