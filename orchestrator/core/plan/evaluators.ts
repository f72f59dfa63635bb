import type { Path } from '../../../schemas/errors.js';
import type { EvaluatorSpec } from '../../../schemas/evaluator.js';
import type { Json } from '../../../schemas/json.js';
import type { Plan, RuntimeIdentity } from '../../../schemas/plan.js';
import type { ResolveService, Runtime, Samples } from '../ports.js';
import { createScorer } from '../scoring/create-scorer.js';
import type { Scorer } from '../scoring/scorer.js';
import { assertUnique, must } from './checks.js';
import { assertAtMost } from './limits.js';
import { checkMetric, metricsOf } from './metrics.js';
import { checkConfig, sealReference } from './references.js';

export async function sealEvaluators(
  specs: EvaluatorSpec[],
  { samples, resolve, runtime }: { samples: Samples; resolve: ResolveService; runtime: Runtime },
): Promise<{ scorers: Scorer[]; evaluators: Plan['evaluators'] }> {
  const scorers: Scorer[] = [];
  const evaluators: Plan['evaluators'] = [];
  for (const [index, declared] of specs.entries()) {
    const runtimes = new Map<string, { identity: RuntimeIdentity; config: Json; path: Path }>();
    const recordingResolve: ResolveService = (kind, ref, path) => {
      const service = resolve(kind, ref, path);
      const identity = sealReference(kind, service, ref, path);
      runtimes.set(identity.fingerprint, { identity, config: must(ref.config), path });
      return service;
    };
    const scorer = createScorer(declared, {
      path: ['evaluators', index],
      samples,
      resolve: recordingResolve,
      matcher: runtime.matcher,
    });
    const { spec, instrument, metrics } = scorer;
    assertAtMost('metrics', metricsOf({ evaluators }).length + metrics.length, ['evaluators', index]);
    for (const metric of metrics) checkMetric(metric, ['evaluators', index]);
    for (const { identity, config, path } of runtimes.values())
      await checkConfig(identity, config, path, runtime);
    // An evaluator may have read every sample.
    await runtime.pause();
    scorers.push(scorer);
    evaluators.push({
      evaluatorId: spec.evaluatorId,
      spec,
      instrument,
      metrics,
      runtimes: [...runtimes.values()].map(({ identity }) => identity),
    });
  }
  assertUnique(
    evaluators.map(({ evaluatorId }) => evaluatorId),
    (index) => ['evaluators', index, 'evaluatorId'],
  );
  const owners = evaluators.flatMap(({ metrics }, index) => metrics.map(() => index));
  assertUnique(
    metricsOf({ evaluators }).map(({ metricId }) => metricId),
    (at) => ['evaluators', must(owners[at])],
  );
  return { scorers, evaluators };
}
