import type { HostFields } from '../../../schemas/contract.js';
import { digestJson } from '../../../schemas/json.js';
import type { Plan } from '../../../schemas/plan.js';
import { eachSample, SAMPLES_PER_TURN } from '../ports.js';
import { SCORER_VERSIONS } from '../scoring/create-scorer.js';
import { draftScorer } from '../scoring/draft-scorer.js';
import { resolvingBaseline } from './baseline.js';
import { SampleIndexer } from './sample-index.js';
import { freeze, type Sealed, type SealOptions } from './seal.js';
import { resolveUser } from './simulated-user.js';
import { resolvingSupplied } from './supplied.js';

/** Gives a stored plan its live parts. Nothing is checked or filled in again, so its digest stands. */
export async function openPlan(
  plan: Plan,
  { summaries, annotations, extensions }: HostFields,
  options: SealOptions,
): Promise<Sealed> {
  const { samples, runtime } = options;
  const baseline = options.baseline || undefined;
  const resolve = resolvingBaseline(resolvingSupplied(options.resolve), baseline);
  const indexer = new SampleIndexer(plan, baseline?.rows);
  const drafts = plan.evaluators.map(({ spec }, index) =>
    draftScorer(spec, { path: ['evaluators', index], resolve, matcher: runtime.matcher }),
  );
  for (const [sample, index] of eachSample(samples)) {
    indexer.add(sample);
    for (const draft of drafts) draft.add(sample, index);
    if (index % SAMPLES_PER_TURN === 0) await runtime.pause();
  }
  return {
    plan: freeze(plan),
    planDigest: digestJson(plan),
    samples,
    baseline,
    ...indexer.finish(),
    workspaces: new Set(),
    executors: plan.variants.map(({ executor }, index) =>
      resolve('executor', executor, ['variants', index, 'executor']),
    ),
    user: resolveUser(plan, resolve),
    scorers: drafts.map((draft) => draft.finish()),
    host: { summaries, annotations, extensions },
  };
}

/** By evaluator: today's version of each scorer that has changed since the plan was sealed. */
export function changedScorers({ evaluators }: Plan): Record<string, number> | undefined {
  const changed = evaluators.flatMap(({ evaluatorId, spec, scorerVersion = 1 }) => {
    const today = SCORER_VERSIONS[spec.evaluatorKind];
    return today === scorerVersion ? [] : [[evaluatorId, today] as const];
  });
  return changed.length > 0 ? Object.fromEntries(changed) : undefined;
}
