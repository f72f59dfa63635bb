// Which runs hold which stored gold. It is read from the journals, since a view could be stale or forged.

import { setImmediate as pause } from 'node:timers/promises';
import type { Variant } from '../../../schemas/contract.js';
import { SAMPLES_PER_TURN } from '../../core/ports.js';
import type { Store } from '../../store/store.js';
import { openSamples } from '../runs/dataset.js';
import { StoredRun } from '../runs/documents.js';

const RUNS_AT_ONCE = 32;

export interface Holding {
  run: StoredRun;
  /** The run that it was built on. */
  parentId?: string;
  /** The digests of its dataset and its workspaces, with the dataset, which names workspaces, last. */
  gold: string[];
}

export class Holdings {
  private readonly children: Map<string | undefined, Holding[]> = new Map();

  private constructor(readonly byRunId: ReadonlyMap<string, Holding>) {
    for (const holding of byRunId.values()) {
      if (!this.children.has(holding.parentId)) this.children.set(holding.parentId, []);
      this.children.get(holding.parentId)?.push(holding);
    }
  }

  static async survey(store: Store, tenant: string): Promise<Holdings> {
    const scans = new Map<string, Promise<string[]>>();
    async function holdingOf(run: StoredRun): Promise<Holding> {
      const [{ reuse }, { variants }] = await Promise.all([run.submission(), run.plan()]);
      const { datasetDigest } = run.submitted.data;
      const takesWorkspaces = variants.some(({ runtime }) => runtime.descriptor.capabilities?.workspace);
      if (takesWorkspaces && !scans.has(datasetDigest))
        scans.set(datasetDigest, sampleWorkspaces(store, tenant, datasetDigest));
      const ofSamples = (takesWorkspaces && (await scans.get(datasetDigest))) || [];
      const gold = [...variants.flatMap(variantWorkspaces), ...ofSamples, datasetDigest];
      return { run, parentId: reuse?.runId, gold };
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
    return (this.children.get(runId) ?? []).flatMap(({ run }) => [run, ...this.derivedFrom(run.ref.runId)]);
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
