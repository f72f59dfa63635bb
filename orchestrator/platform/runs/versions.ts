// On a shared server, the first run of a contract's or a dataset's version binds that version to its content.

import { differingPaths, listPaths } from '../../../schemas/differences.js';
import { InputError, type Issue } from '../../../schemas/errors.js';
import { digestJson } from '../../../schemas/json.js';
import type { Plan } from '../../../schemas/plan.js';
import { UNVERSIONED } from '../../../schemas/written-contract.js';
import { measurementDesign } from '../../core/comparability.js';
import { calledVariants, sampleAs } from '../../core/plan/baseline.js';
import { must } from '../../core/plan/checks.js';
import { datasetVersionOf } from '../../core/plan/dataset-version.js';
import { asInFormat1 } from '../../core/plan/plan-differences.js';
import { namedAs } from '../../core/plan/rename.js';
import type { Sealed } from '../../core/plan/seal.js';
import { STAGES, stageInputs } from '../../core/plan/stages.js';
import type { Samples } from '../../core/ports.js';
import { SAMPLES_PER_TURN } from '../../core/ports.js';
import type { Store } from '../../store/store.js';
import { type Dispatcher, uploads } from '../access/uploads.js';
import { systemRuntime } from '../runtime/runtime.js';
import { openSamples } from './dataset.js';
import { LIBRARY_ACTOR, readDocument, StoredRun } from './documents.js';
import type { IndexedRun, RunSummary } from './run-index.js';

interface Binding {
  planDigest: string;
  /** Of the uploaded samples. */
  datasetDigest: string;
  actor: string;
}

type Kind = 'dataset' | 'contract';
const KINDS: Kind[] = ['dataset', 'contract'];

const bindings = (store: Store, tenant: string) => store.bucket<Binding>('versions', tenant);

function keyOf(kind: Kind, { contractId, contractVersion, dataset }: Plan): [Kind, string, string] {
  return kind === 'contract'
    ? [kind, contractId, contractVersion]
    : [kind, dataset.datasetId, datasetVersionOf({ dataset })];
}

/** Refuses a version that is bound to other content, and returns those that are not bound yet. */
export async function checkVersions(store: Store, caller: Dispatcher, sealed: Sealed): Promise<Kind[]> {
  const { tenant } = caller;
  const unbound: Kind[] = [];
  const issues: Issue[] = [];
  for (const kind of KINDS) {
    const [, id, version] = keyOf(kind, sealed.plan);
    if (version === UNVERSIONED) continue;
    const binding = (await bindings(store, tenant).get([kind, id, version]))?.value;
    if (!binding) unbound.push(kind);
    if (!binding || binding.planDigest === sealed.planDigest) continue;
    const bound = await readDocument(store, tenant, binding.planDigest);
    const difference =
      kind === 'contract'
        ? contractDifference(bound, sealed.plan)
        : await datasetDifference(store, caller, binding, bound, sealed);
    if (!difference) continue;
    issues.push({
      path: kind === 'contract' ? ['version'] : ['dataset', 'version'],
      reasonCode: 'version-immutable',
      message: `${kind} ${id}@${version} has been dispatched with other content: ${difference}; give it a new version`,
    });
  }
  if (issues.length > 0) throw new InputError(issues, 'VERSION_IMMUTABLE');
  return unbound;
}

/** Of two rivals one write lands, and the other rival is checked against it. Store the documents first. */
export async function bindVersions(
  store: Store,
  caller: Dispatcher,
  sealed: Sealed,
  kinds: readonly Kind[],
  datasetDigest: string,
): Promise<void> {
  const { tenant, actor } = caller;
  const binding = { planDigest: sealed.planDigest, datasetDigest, actor };
  for (const kind of kinds) {
    if (!(await bindings(store, tenant).update(keyOf(kind, sealed.plan), binding, 0)))
      await checkVersions(store, caller, sealed);
  }
}

/** Binds whichever versions of these runs have lost their binding. */
export async function restoreVersions(
  store: Store,
  tenant: string,
  runs: readonly IndexedRun[],
): Promise<void> {
  const seen = new Set<string>();
  for (const { summary } of runs) {
    const { runId, planDigest } = summary;
    // A saved result was never dispatched, so it bound nothing.
    if (seen.has(planDigest) || summary.actor === LIBRARY_ACTOR) continue;
    seen.add(planDigest);
    const run = await StoredRun.open(store, { tenant, runId });
    const [plan, { datasetDigest, actor }] = [await run.plan(), run.submitted.data];
    for (const kind of KINDS)
      await bindings(store, tenant).update(keyOf(kind, plan), { planDigest, datasetDigest, actor }, 0);
  }
}

/**
 * For each version, the latest run of the version that was the newest when it came. `runs` are one
 * contract's, oldest first, and `next` is a version that may have none yet.
 */
export function predecessors(
  runs: readonly IndexedRun[],
  next?: string,
): Map<string, RunSummary | undefined> {
  const found = new Map<string, RunSummary | undefined>();
  let newest: RunSummary | undefined;
  for (const { summary } of runs) {
    const { contractVersion } = summary;
    const isNew = !found.has(contractVersion);
    if (isNew) found.set(contractVersion, newest);
    if (isNew || contractVersion === newest?.contractVersion) newest = summary;
  }
  return next === undefined || found.has(next) ? found : found.set(next, newest);
}

export function breakingNotices(before: Plan, after: Plan): string[] {
  const [left = {}, right = {}] = asWritten(namedAs(before, after), after).map((plan) =>
    measurementDesign(plan, 'decision'),
  );
  const paths = Object.keys(left).flatMap((code) => differingPaths(left[code], right[code]));
  // Without evaluators, the earlier version has no results to break with.
  if (paths.length === 0 || before.evaluators.length === 0) return [];
  const name = `${after.contractId}@${after.contractVersion}`;
  return [
    `BREAKING-COMPARABILITY: ${name} cannot be compared with version ${before.contractVersion}, since it differs in ${listPaths(paths)}`,
  ];
}

/** Two plans without what a run's options put there: a selection, and a baseline with all that rests on it. */
function asWritten(...plans: Plan[]): Plan[] {
  // A decision is left out only where `gateDigest` stands in for it on both sides.
  const isGate =
    plans.every(({ gateDigest }) => gateDigest) ||
    (plans.some(({ gateDigest }) => gateDigest) && plans.every(({ decision }) => !decision));
  return plans.map((plan) => {
    if (!isGate) return { ...plan, partial: undefined };
    const { sampling } = plan.experiment;
    const experiment = { ...plan.experiment, sampling: sampleAs('solo', sampling) };
    return {
      ...plan,
      variants: calledVariants(plan),
      experiment,
      partial: undefined,
      comparisons: [],
      analyses: [],
      decision: undefined,
    };
  });
}

/** A contract's content is what its stage digests cover, with the dataset by name alone. */
function contractDifference(bound: Plan, plan: Plan): string | undefined {
  const contentOf = (own: Plan) => {
    // A release that changes a scorer, or how a service is described, changes no contract.
    const current = bound.format ? own : asInFormat1(own, bound);
    const evaluators = current.evaluators.map((evaluator) => ({ ...evaluator, scorerVersion: undefined }));
    const inputs = stageInputs({ ...current, evaluators });
    const dataset = { datasetId: own.dataset.datasetId, version: datasetVersionOf(own) };
    return STAGES.map((stage) => ({ ...inputs[stage], dataset }));
  };
  const [left = [], right = []] = asWritten(bound, plan).map(contentOf);
  const paths = new Set(left.flatMap((stage, at) => differingPaths(stage, right[at])));
  if (bound.gateDigest && plan.gateDigest && bound.gateDigest !== plan.gateDigest)
    paths.add('its comparisons, analyses or decision');
  return paths.size > 0 ? `it differs in ${listPaths([...paths])}` : undefined;
}

async function datasetDifference(
  store: Store,
  { tenant, actor, roles }: Dispatcher,
  { datasetDigest: digest, actor: binder }: Binding,
  bound: Plan,
  { plan, samples }: Sealed,
): Promise<string | undefined> {
  const inputs = ['executionInputDigest', 'evaluationInputDigest', 'analysisInputDigest'] as const;
  if (inputs.every((input) => bound.digests[input] === plan.digests[input])) {
    const paths = differingPaths(bound.dataset.analysisCohorts, plan.dataset.analysisCohorts, [
      'analysisCohorts',
    ]);
    return paths.length > 0 ? `it differs in ${listPaths(paths)}` : undefined;
  }
  // Told which samples differ, someone who never had them could test guesses at their gold one by one.
  if (actor !== binder && !roles?.includes('gold') && !(await uploads(store, tenant).get([digest, actor])))
    return 'its samples differ, and only a key that has had them is told which';
  if (!(await store.blobs(tenant).has(digest)))
    return 'its samples differ from the first ones, which have been erased';
  const earlier = await openSamples(store.blobs(tenant), { digest });
  const before = await digestSamples(earlier).finally(() => earlier.close?.());
  const after = await digestSamples(samples);
  const groups = {
    changed: [...after.keys()].filter((id) => before.has(id) && before.get(id) !== after.get(id)),
    added: [...after.keys()].filter((id) => !before.has(id)),
    removed: [...before.keys()].filter((id) => !after.has(id)),
  };
  const parts = Object.entries(groups).flatMap(([what, ids]) =>
    ids.length > 0 ? `${what} ${listPaths(ids)}` : [],
  );
  return parts.length > 0 ? `samples ${parts.join('; ')}` : 'its samples are in another order';
}

async function digestSamples(samples: Samples): Promise<Map<string, string>> {
  const digests = new Map<string, string>();
  for (let index = 0; index < samples.length; index++) {
    const sample = must(samples.at(index));
    digests.set(sample.sampleId, digestJson({ ...sample, annotations: undefined }));
    if (index % SAMPLES_PER_TURN === 0) await systemRuntime.pause();
  }
  return digests;
}
