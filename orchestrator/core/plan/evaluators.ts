import type { Path } from '../../../schemas/errors.js';
import { refuse } from '../../../schemas/errors.js';
import type { EvaluatorSpec } from '../../../schemas/evaluator.js';
import type { Json } from '../../../schemas/json.js';
import type { Plan, RuntimeIdentity } from '../../../schemas/plan.js';
import type { ResolveService, Runtime, Samples } from '../ports.js';
import { createScorer, SCORER_VERSIONS } from '../scoring/create-scorer.js';
import { forSomeSamples } from '../scoring/for-some-samples.js';
import type { Scorer } from '../scoring/scorer.js';
import { eachSample } from '../scoring/sources.js';
import { assertUnique, must } from './checks.js';
import type { Cohorts } from './cohorts.js';
import { checkCohortFilter, selectSamples } from './cohorts.js';
import { assertAtMost } from './limits.js';
import { checkMetric, metricsOf } from './metrics.js';
import { checkConfig, sealReference } from './references.js';

interface Context {
  samples: Samples;
  cohorts: Cohorts;
  resolve: ResolveService;
  runtime: Runtime;
}

export async function sealEvaluators(
  specs: EvaluatorSpec[],
  { samples, cohorts, resolve, runtime }: Context,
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
    const scorer = openScorer(declared, index, { samples, cohorts, resolve: recordingResolve, runtime });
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
      scorerVersion: SCORER_VERSIONS[spec.evaluatorKind],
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

export function openScorer(
  spec: EvaluatorSpec,
  index: number,
  { samples, cohorts, resolve, runtime }: Context,
): Scorer {
  const path = ['evaluators', index];
  const create = (own: Samples) =>
    createScorer(spec, { path, samples: own, resolve, matcher: runtime.matcher });
  if (!spec.cohortFilter) return create(samples);
  checkCohortFilter(spec.cohortFilter, [...cohorts.keys()], path);
  const included = selectSamples(cohorts, samples.length, spec.cohortFilter);
  if (!included.includes(1)) refuse([...path, 'cohortFilter'], 'leaves no sample to score; widen it');
  return forSomeSamples(included, samples, create);
}

/** For one trial of every sample. */
export function countCalls(scorers: readonly Scorer[], samples: Samples): number {
  const calling = scorers.flatMap(({ callsFor }) => callsFor ?? []);
  let calls = 0;
  if (calling.length > 0)
    for (const [sample] of eachSample(samples)) for (const callsFor of calling) calls += callsFor(sample);
  return calls;
}
