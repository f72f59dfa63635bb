import type { Path } from '../../../schemas/errors.js';
import type { EvaluatorSpec } from '../../../schemas/evaluator.js';
import type { Json } from '../../../schemas/json.js';
import type { Plan, RuntimeIdentity } from '../../../schemas/plan.js';
import type { Sample } from '../../../schemas/sample.js';
import type { ResolveService, Runtime } from '../ports.js';
import { SCORER_VERSIONS } from '../scoring/create-scorer.js';
import { hasCriteria } from '../scoring/criteria/check-criteria.js';
import type { DraftScorer } from '../scoring/draft-scorer.js';
import { draftScorer } from '../scoring/draft-scorer.js';
import type { Scorer } from '../scoring/scorer.js';
import { assertUnique, must } from './checks.js';
import { checkCohortFilter } from './cohorts.js';
import { assertAtMost } from './limits.js';
import { checkMetric, measuresOf, metricsOf } from './metrics.js';
import { checkConfig, sealReference } from './references.js';

interface Draft {
  scorer: DraftScorer;
  /** The services that it has resolved, by fingerprint. */
  runtimes: Map<string, { identity: RuntimeIdentity; config: Json; path: Path }>;
}

/** Seals a contract's evaluators, as the samples go by. */
export class EvaluatorSealer {
  /** The calls that one trial of each sample takes. */
  readonly callsBySample: number[] = [];
  /** How many of those the first variant's trial does without. */
  readonly pairwiseCallsBySample: number[] = [];
  private readonly drafts: Draft[];
  /** Assertions that an author wrote into the samples are never left unscored, so this joins in if any has some. */
  private implied: Draft | undefined;
  /** What was wrong with the criteria of a sample that came before that. */
  private earlyFault: unknown;

  constructor(
    specs: EvaluatorSpec[],
    cohortIds: readonly string[],
    private readonly resolve: ResolveService,
    private readonly runtime: Runtime,
  ) {
    for (const [index, { cohortFilter }] of specs.entries())
      checkCohortFilter(cohortFilter, cohortIds, ['evaluators', index]);
    this.drafts = specs.map((spec, index) => this.draft(spec, index));
    if (!specs.some(({ evaluatorKind }) => evaluatorKind === 'criteria'))
      this.implied = this.draft({ evaluatorKind: 'criteria' }, specs.length);
  }

  add(sample: Sample, index: number): void {
    if (this.implied && hasCriteria(sample)) {
      if (this.earlyFault) throw this.earlyFault;
      this.drafts.push(this.implied);
      this.implied = undefined;
    }
    let [calls, pairwise] = [0, 0];
    for (const { scorer } of this.drafts) {
      const own = scorer.add(sample, index);
      calls += own;
      if (scorer.isPairwise) pairwise += own;
    }
    this.callsBySample.push(calls);
    this.pairwiseCallsBySample.push(pairwise);
    try {
      if (sample.evaluationContext !== undefined) this.implied?.scorer.add(sample, index);
    } catch (error) {
      this.earlyFault ??= error;
    }
  }

  async finish(): Promise<{ scorers: Scorer[]; evaluators: Plan['evaluators'] }> {
    const scorers: Scorer[] = [];
    const evaluators: Plan['evaluators'] = [];
    for (const [index, { scorer: draft, runtimes }] of this.drafts.entries()) {
      const scorer = draft.finish();
      const { spec, instrument, metrics, ratios } = scorer;
      assertAtMost('metrics', metricsOf({ evaluators }).length + metrics.length, ['evaluators', index]);
      for (const metric of metrics) checkMetric(metric, ['evaluators', index]);
      for (const { identity, config, path } of runtimes.values())
        await checkConfig(identity, config, path, this.runtime);
      scorers.push(scorer);
      evaluators.push({
        evaluatorId: spec.evaluatorId,
        spec,
        scorerVersion: SCORER_VERSIONS[spec.evaluatorKind],
        instrument,
        metrics,
        ratios,
        runtimes: [...runtimes.values()].map(({ identity }) => identity),
      });
    }
    assertUnique(
      evaluators.map(({ evaluatorId }) => evaluatorId),
      (index) => ['evaluators', index, 'evaluatorId'],
    );
    const owners = evaluators.flatMap((evaluator, index) =>
      measuresOf({ evaluators: [evaluator] }).map(() => index),
    );
    assertUnique(
      measuresOf({ evaluators }).map(({ metricId }) => metricId),
      (at) => ['evaluators', must(owners[at])],
    );
    return { scorers, evaluators };
  }

  private draft(spec: EvaluatorSpec, index: number): Draft {
    const runtimes: Draft['runtimes'] = new Map();
    const resolve: ResolveService = (kind, ref, path) => {
      const service = this.resolve(kind, ref, path);
      const identity = sealReference(kind, service, ref, path);
      runtimes.set(identity.fingerprint, { identity, config: must(ref.config), path });
      return service;
    };
    return {
      scorer: draftScorer(spec, { path: ['evaluators', index], resolve, matcher: this.runtime.matcher }),
      runtimes,
    };
  }
}
