import { IDENTITY_CHANGED } from '../../../schemas/calls.js';
import { EvalmeshError, refuse } from '../../../schemas/errors.js';
import type { Plan } from '../../../schemas/plan.js';
import type { Stage } from '../../../schemas/record.js';
import { stageOf } from '../../../schemas/record.js';
import type { Submission } from '../../../schemas/submission.js';
import type { Source } from '../../core/reuse/source.js';
import type { Store } from '../../store/store.js';
import { AccessLedger } from '../access/ledger.js';
import { isOwnerAlive } from './activity.js';
import { openSamples } from './dataset.js';
import { StoredRun } from './documents.js';
import type { Orchestrator } from './orchestrator.js';

const LATEST = '@latest';

/** Turns selectors into run ids. A run that really has such an id wins. */
export async function resolveSelectors(
  { store, index }: Orchestrator,
  tenant: string,
  contractId: string,
  selectors: readonly string[],
): Promise<string[]> {
  const resolve = async (selector: string) => {
    if (selector !== LATEST || (await StoredRun.find(store, { tenant, runId: selector }))) return selector;
    const latest = (await index.ofContract(tenant, contractId)).at(-1);
    return (
      latest?.summary.runId ??
      refuse(
        [],
        `the contract "${contractId}" has no run yet, so there is no ${LATEST}; run it without one first`,
        'reuse-invalid',
        'RUN_NOT_FOUND',
      )
    );
  };
  return [...new Set(await Promise.all(selectors.map(resolve)))];
}

/** The runs that a run was built on. Format 1 named one, and only in its submission. */
export function sourceIdsOf(plan: Plan, { reuse }: Submission): string[] {
  return plan.reuse?.runIds ?? (reuse ? [reuse.runId] : []);
}

/** Refuses a run whose gold is erased, and one that is still making calls, which would be paid for twice. */
export async function assertReusable(store: Store, run: StoredRun): Promise<void> {
  const { tenant, runId } = run.ref;
  const { erasedRuns } = await AccessLedger.read(store, tenant);
  const erased = (await evidenceOf(store, run)).find((part) => erasedRuns.has(part.runId));
  if (erased)
    refuse(
      [],
      `the gold of run ${erased.runId} has been erased, so it cannot be reused; run afresh`,
      'reuse-invalid',
      'GOLD_ERASED',
    );
  if (!run.finished && !run.unclaimed && (await isOwnerAlive(store, run)))
    throw new EvalmeshError('RUN_UNFINISHED', `run ${runId} is under way; let it finish, or cancel it`);
}

export type StoredSource = Source & { lacksSamples: boolean };

export async function openSource(store: Store, run: StoredRun): Promise<StoredSource> {
  const { tenant, runId } = run.ref;
  const [plan, report] = await Promise.all([run.plan(), run.report()]);
  return {
    runId,
    startedAt: run.times(report).createTime,
    lacksSamples: !run.hasSamples,
    plan,
    report,
    errorCode: run.finished?.data.errorCode ?? (run.finished ? undefined : await doubtInJournal(store, run)),
    records: () => readRecords(store, run),
    async withSamples(use) {
      const digest = run.submitted.data.datasetDigest;
      const samples = (await store.blobs(tenant).has(digest))
        ? await openSamples(store.blobs(tenant), { digest })
        : undefined;
      return use(samples).finally(() => samples?.close?.());
    },
  };
}

/** An owner may die between finding a service changed and signing the receipt. */
async function doubtInJournal(store: Store, { ref }: StoredRun): Promise<string | undefined> {
  for await (const events of store.run(ref.tenant, ref.runId).events())
    if (events.some(({ data }) => 'reasonCode' in data && data.reasonCode === IDENTITY_CHANGED))
      return IDENTITY_CHANGED;
  return undefined;
}

/** One run's share of another's evidence. */
export interface EvidencePart {
  runId: string;
  /** Absent for both. */
  stage?: Stage;
}

/** Where a run's records are. Format 1 left a reused stage with the run that made it; now a run holds copies. */
export async function evidenceOf(store: Store, run: StoredRun): Promise<EvidencePart[]> {
  const { tenant, runId } = run.ref;
  const [plan, { reuse }] = await Promise.all([run.plan(), run.submission()]);
  if (plan.format || !reuse || reuse.depth === 'failed-calls') return [{ runId }];
  const earlier = await evidenceOf(store, await StoredRun.open(store, { tenant, runId: reuse.runId }));
  const taken =
    reuse.depth === 'execution' ? earlier.map((part) => ({ ...part, stage: 'execution' as const })) : earlier;
  return [...taken, { runId }];
}

export async function* readRecords(store: Store, run: StoredRun): ReturnType<Source['records']> {
  for (const { runId, stage } of await evidenceOf(store, run)) {
    for await (const { records } of store.run(run.ref.tenant, runId).history({ until: 'latest' }))
      yield {
        runId,
        records: stage ? records.filter(({ text }) => stageOf(JSON.parse(text)) === stage) : records,
      };
  }
}
