import { randomBytes } from 'node:crypto';
import type { Caller } from '../../../schemas/access-event.js';
import type { Contract } from '../../../schemas/contract.js';
import { refuse } from '../../../schemas/errors.js';
import { canonicalJson } from '../../../schemas/json.js';
import type { Plan } from '../../../schemas/plan.js';
import type { Submission } from '../../../schemas/submission.js';
import { differingPaths, listPaths } from '../../core/differences.js';
import { stageInputs } from '../../core/plan/stages.js';
import type { RunRef } from '../../store/subjects.js';
import { admitWorkspaces, type Dispatcher } from '../access/uploads.js';
import { readDocument, StoredRun, storeDocument } from './documents.js';
import type { Orchestrator } from './orchestrator.js';
import { type Prepared, prepareRun, type RunRequest } from './prepare.js';
import { bindVersions, breakingNotices, checkVersions, predecessors } from './versions.js';

const MAX_RUN_ID_LENGTH = 128;

export interface Planned {
  plan: Plan;
  planDigest: string;
  reuse: Submission['reuse'];
  notices: string[];
}

export async function planRun(
  orchestrator: Orchestrator,
  caller: Dispatcher,
  request: RunRequest,
): Promise<Planned> {
  const { tenant } = caller;
  const prepared = await prepareRun(orchestrator, tenant, request);
  try {
    if (orchestrator.shared) await admitWorkspaces(orchestrator.store, caller, prepared.sealed.workspaces);
    const unbound = orchestrator.shared
      ? await checkVersions(orchestrator.store, caller, prepared.sealed)
      : [];
    const isNew = unbound.includes('contract');
    return {
      ...describe(prepared),
      notices: isNew ? await noticesOf(orchestrator, tenant, prepared.sealed.plan) : [],
    };
  } finally {
    prepared.close();
  }
}

/**
 * Safe to repeat under one run id: the first submission stands, and an unfinished run is dispatched again.
 */
export async function submitRun(
  orchestrator: Orchestrator,
  caller: Dispatcher,
  request: RunRequest,
  runId = newRunId(),
): Promise<Planned & RunRef> {
  if (!/^\P{C}+$/u.test(runId) || runId.length > MAX_RUN_ID_LENGTH)
    refuse(['runId'], `must be 1 to ${MAX_RUN_ID_LENGTH} printable characters`);
  const { store, index, shared } = orchestrator;
  const ref = { tenant: caller.tenant, runId };
  const existing = await StoredRun.find(store, ref);
  const prepared = await prepareRun(orchestrator, caller.tenant, request, await existing?.plan());
  const planned = describe(prepared);
  try {
    if (shared) await admitWorkspaces(store, caller, prepared.sealed.workspaces);
    const unbound = shared && !existing ? await checkVersions(store, caller, prepared.sealed) : [];
    if (shared && (existing || unbound.includes('contract')))
      planned.notices = await noticesOf(orchestrator, caller.tenant, planned.plan, runId);
    const bind = (datasetDigest: string) =>
      bindVersions(store, caller, prepared.sealed, unbound, datasetDigest);
    const created = !existing && (await create(orchestrator, caller, runId, request, planned, bind));
    const run = existing ?? (await StoredRun.open(store, ref));
    if (!created) await assertSameRun(run, request, planned);
    if (prepared.lacking && !run.finished) throw prepared.lacking;
    await index.refresh(run);
    if (run.finished) prepared.close();
    else await orchestrator.dispatch(ref, prepared);
  } catch (error) {
    prepared.close();
    throw error;
  }
  return { ...planned, ...ref };
}

/** Sorts by time, and is short enough to type. */
function newRunId(): string {
  return `${new Date().toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '-')}-${randomBytes(4).toString('hex')}`;
}

function describe({ sealed: { plan, planDigest }, reuse }: Prepared): Planned {
  return {
    plan,
    planDigest,
    reuse: reuse && { runId: reuse.source.report.runId, depth: reuse.depth },
    notices: [],
  };
}

/** A version is marked in its first run. */
async function noticesOf(
  { store, index }: Orchestrator,
  tenant: string,
  plan: Plan,
  runId?: string,
): Promise<string[]> {
  const runs = await index.ofContract(tenant, plan.contractId);
  const first = runs.find(({ summary }) => summary.contractVersion === plan.contractVersion);
  const earlier = predecessors(runs, plan.contractVersion).get(plan.contractVersion);
  if (!earlier || (first && first.summary.runId !== runId)) return [];
  return breakingNotices(await readDocument(store, tenant, earlier.planDigest), plan);
}

/** Documents first, and then the bindings and the event that name them. */
async function create(
  { store, reserve }: Orchestrator,
  { tenant, actor }: Caller,
  runId: string,
  request: RunRequest,
  { plan, reuse }: Planned,
  bind: (datasetDigest: string) => Promise<void>,
): Promise<boolean> {
  const { samples = [], digest, ...dataset } = request.contract.dataset;
  const datasetDigest =
    digest ?? (await store.blobs(tenant).put(samples.map((sample) => `${canonicalJson(sample)}\n`).join('')));
  const contract: Contract = { ...request.contract, dataset: { ...dataset, digest: datasetDigest } };
  const submission: Submission = { ...request, schemaVersion: 'evalmesh.submission/v1', contract, reuse };
  const [planDigest, submissionDigest] = await Promise.all([
    storeDocument(store, tenant, plan),
    storeDocument(store, tenant, submission),
  ]);
  await bind(datasetDigest);
  await reserve?.({ tenant, runId });
  return store.run(tenant, runId).create({
    actor,
    planDigest,
    submissionDigest,
    datasetDigest,
    contractId: plan.contractId,
    contractVersion: plan.contractVersion,
  });
}

async function assertSameRun(
  run: StoredRun,
  { executeOnly = false }: RunRequest,
  { plan, planDigest, reuse }: Planned,
): Promise<void> {
  const [first, firstPlan] = await Promise.all([run.submission(), run.plan()]);
  const paths = differingPaths(
    { reuse: first.reuse, executeOnly: first.executeOnly ?? false },
    { reuse, executeOnly },
  );
  if (planDigest !== run.submitted.data.planDigest) {
    const declared = differingPaths({ ...firstPlan, digests: undefined }, { ...plan, digests: undefined });
    paths.push(
      ...(declared.length > 0 ? declared : differingPaths(stageInputs(firstPlan), stageInputs(plan))),
    );
  }
  if (paths.length === 0) return;
  const message = `run "${run.ref.runId}" exists with another plan, which differs in ${listPaths(paths)}; use a new run id`;
  refuse([], message, 'run-id-taken', 'RUN_ID_TAKEN');
}
