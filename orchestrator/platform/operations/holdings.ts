// Which runs hold which stored gold. It is read from the journals, since a view could be stale or forged.

import { setImmediate as pause } from 'node:timers/promises';
import type { Variant } from '../../../schemas/contract.js';
import { must } from '../../core/plan/checks.js';
import { SAMPLES_PER_TURN } from '../../core/ports.js';
import { undefinedIfDamaged } from '../../store/errors.js';
import type { Store } from '../../store/store.js';
import { openSamples } from '../runs/dataset.js';
import { StoredRun } from '../runs/documents.js';
import { sourceIdsOf } from '../runs/sources.js';

const RUNS_AT_ONCE = 32;

export interface Holding {
  run: StoredRun;
  /** The runs that it took calls from, or may yet. */
  sourceIds: string[];
  /** The runs that made those calls, where its report says. */
  originIds?: string[];
  /** The digests of its dataset and its workspaces, with the dataset, which names workspaces, last. */
  gold: string[];
}

export class Holdings {
  private readonly children: Map<string, Holding[]> = new Map();

  private constructor(readonly byRunId: ReadonlyMap<string, Holding>) {
    for (const holding of byRunId.values()) {
      for (const sourceId of new Set([...holding.sourceIds, ...(holding.originIds ?? [])]))
        if (!this.children.get(sourceId)?.push(holding)) this.children.set(sourceId, [holding]);
    }
  }

  static async survey(store: Store, tenant: string): Promise<Holdings> {
    const scans = new Map<string, Promise<string[]>>();
    async function holdingOf(run: StoredRun): Promise<Holding> {
      const [submission, plan, report] = await Promise.all([
        run.submission(),
        run.plan(),
        run.report().catch(undefinedIfDamaged),
      ]);
      const { variants } = plan;
      const { datasetDigest } = run.submitted.data;
      const takesWorkspaces = variants.some(({ runtime }) => runtime.descriptor.capabilities?.workspace);
      if (takesWorkspaces && !scans.has(datasetDigest))
        scans.set(datasetDigest, sampleWorkspaces(store, tenant, datasetDigest));
      const ofSamples = (takesWorkspaces && (await scans.get(datasetDigest))) || [];
      const gold = [...variants.flatMap(variantWorkspaces), ...ofSamples, datasetDigest];
      const named = sourceIdsOf(plan, submission);
      const originIds = report?.reuse?.sources.map(({ runId }) => runId);
      // A call that is made again keeps the messages of its earlier failures.
      const tookNothing = originIds?.length === 0 && report?.failures.length === 0;
      return { run, sourceIds: tookNothing ? [] : named, originIds, gold };
    }
    const refs = await store.listRuns(tenant);
    const holdings: Holding[] = [];
    for (let at = 0; at < refs.length; at += RUNS_AT_ONCE) {
      const some = refs.slice(at, at + RUNS_AT_ONCE);
      holdings.push(...(await Promise.all(some.map((ref) => StoredRun.open(store, ref).then(holdingOf)))));
    }
    return new Holdings(new Map(holdings.map((holding) => [holding.run.ref.runId, holding])));
  }

  /** The runs that were built on this one, directly or not. */
  derivedFrom(runId: string): StoredRun[] {
    const found = new Set(this.children.get(runId));
    for (const { run } of found) for (const child of this.children.get(run.ref.runId) ?? []) found.add(child);
    return [...found].map(({ run }) => run);
  }

  /** The runs that hold a call which this one made. */
  holdersOfCalls(runId: string): StoredRun[] {
    const found = new Set([runId]);
    // A run that names no origins may hold whatever its sources did.
    const holds = ({ sourceIds, originIds }: Holding) =>
      originIds?.includes(runId) ?? sourceIds.some((id) => found.has(id));
    for (const id of found)
      for (const child of this.children.get(id) ?? []) if (holds(child)) found.add(child.run.ref.runId);
    return [...found].slice(1).map((id) => must(this.byRunId.get(id)).run);
  }

  /**
   * What must stay once these runs are erased.
   * A contract can name any digest, so the documents are in it too.
   */
  neededWithout(erased: ReadonlySet<string>): Set<string> {
    const needed = [...this.byRunId].flatMap(([runId, { run, gold }]) => [
      ...(erased.has(runId) ? [] : gold),
      run.submitted.data.planDigest,
      run.submitted.data.submissionDigest,
      run.last.receipt?.reportDigest ?? [],
      run.last.receipt?.bundleDigests.table ?? [],
    ]);
    return new Set(needed.flat());
  }
}

function variantWorkspaces({ workspace }: Variant): string[] {
  const all =
    workspace && 'bySampleId' in workspace
      ? [workspace.default, ...Object.values(workspace.bySampleId)]
      : [workspace];
  return all.flatMap((each) => each?.digest ?? []);
}

async function sampleWorkspaces(store: Store, tenant: string, digest: string): Promise<string[]> {
  const blobs = store.blobs(tenant);
  if (!(await blobs.has(digest))) return [];
  const samples = await openSamples(blobs, { digest });
  try {
    const digests = new Set<string>();
    for (let index = 0; index < samples.length; index++) {
      const named = samples.at(index)?.controls?.workspace?.digest;
      if (named) digests.add(named);
      if (index % SAMPLES_PER_TURN === 0) await pause();
    }
    return [...digests];
  } finally {
    samples.close?.();
  }
}
