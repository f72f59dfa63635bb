// Which runs hold which stored gold. It is read from the journals, since a view could be stale or forged.

import { setImmediate as pause } from 'node:timers/promises';
import type { Variant } from '../../../schemas/contract.js';
import { must } from '../../core/plan/checks.js';
import { SAMPLES_PER_TURN } from '../../core/ports.js';
import { undefinedIfDamaged } from '../../store/errors.js';
import { openSampleFile } from '../../store/sample-file.js';
import type { Store } from '../../store/store.js';
import type { RunRef } from '../../store/subjects.js';
import { listImages } from '../runs/dataset.js';
import { StoredRun } from '../runs/documents.js';
import { RunIndex } from '../runs/run-index.js';
import { copyOfBlob } from '../runs/spool.js';
import { type Links, linkRuns, type Surveyed, toSurveyed } from './links.js';

const RUNS_AT_ONCE = 32;

export interface Holding extends Links {
  run: StoredRun;
  createTime: string;
  finishTime?: string;
  /** The digests of its workspaces, its images and, last, the dataset that names them. */
  gold: string[];
}

export class Holdings {
  private readonly children: Map<string, Holding[]> = new Map();

  private constructor(
    readonly byRunId: ReadonlyMap<string, Holding>,
    /** Runs that are too damaged to say what they hold. */
    readonly unreadable: readonly string[],
    /** Their images and datasets, where a first frame still names one. */
    private readonly strayGold: ReadonlyMap<string, string[]>,
  ) {
    for (const holding of byRunId.values()) {
      for (const sourceId of new Set([...holding.sourceIds, ...(holding.originIds ?? [])]))
        if (!this.children.get(sourceId)?.push(holding)) this.children.set(sourceId, [holding]);
    }
  }

  static async survey(store: Store, tenant: string): Promise<Holdings> {
    await new RunIndex(store).adopt(tenant);
    const scans = new Map<string, Promise<string[] | undefined>>();
    const unreadable: string[] = [];
    const strayGold = new Map<string, string[]>();
    const images = new Map<string, Promise<string[] | undefined>>();
    async function imagesOf(digest: string): Promise<string[]> {
      if (!images.has(digest))
        images.set(digest, listImages(store.blobs(tenant), digest).catch(undefinedIfDamaged));
      return (await images.get(digest)) ?? [];
    }
    async function read(ref: RunRef): Promise<(Surveyed & { gold: string[] })[]> {
      const run = await StoredRun.open(store, ref).catch(undefinedIfDamaged);
      const [submission, plan, report] = await Promise.all([
        run?.submission().catch(undefinedIfDamaged),
        run?.plan().catch(undefinedIfDamaged),
        run?.report().catch(undefinedIfDamaged),
      ]);
      // Either document says what the run uses.
      const variants = plan?.variants ?? submission?.contract.variants;
      if (!run || !variants) {
        unreadable.push(ref.runId);
        const submitted = await store.run(tenant, ref.runId).submitted().catch(undefinedIfDamaged);
        const digest = submitted?.data.datasetDigest;
        if (digest) strayGold.set(ref.runId, [...(await imagesOf(digest)), digest]);
        return [];
      }
      const { datasetDigest } = run.submitted.data;
      const takesWorkspaces =
        plan?.variants.some(({ runtime }) => runtime.descriptor.capabilities?.workspace) ?? true;
      if (takesWorkspaces && !scans.has(datasetDigest))
        scans.set(datasetDigest, sampleWorkspaces(store, tenant, datasetDigest).catch(undefinedIfDamaged));
      const ofSamples = (takesWorkspaces && (await scans.get(datasetDigest))) || [];
      const gold = [
        ...variants.flatMap(variantWorkspaces),
        ...ofSamples,
        ...(!submission || submission.hasImages ? await imagesOf(datasetDigest) : []),
        ...(run.hasSamples ? [datasetDigest] : []),
      ];
      return [{ ...toSurveyed(run, { submission, plan, report }), gold }];
    }
    const refs = await store.listRuns(tenant);
    const surveyed: (Surveyed & { gold: string[] })[] = [];
    for (let at = 0; at < refs.length; at += RUNS_AT_ONCE)
      surveyed.push(...(await Promise.all(refs.slice(at, at + RUNS_AT_ONCE).map(read))).flat());
    const linksOf = linkRuns(surveyed);
    const holdings = surveyed.map((each) => [each.run.ref.runId, { ...each, ...linksOf(each) }] as const);
    return new Holdings(new Map(holdings), unreadable.sort(), strayGold);
  }

  goldOf(runId: string): string[] {
    return this.byRunId.get(runId)?.gold ?? this.strayGold.get(runId) ?? [];
  }

  /** While there is such a run, no dataset or workspace is known to be of no use. */
  unreadableWithout(erased: ReadonlySet<string>): string[] {
    return this.unreadable.filter((runId) => !erased.has(runId));
  }

  /** The runs that were built on this one, directly or not. */
  derivedFrom(runId: string): StoredRun[] {
    const found = new Set(this.children.get(runId));
    for (const { run } of found) for (const child of this.children.get(run.ref.runId) ?? []) found.add(child);
    return [...found].flatMap(({ run }) => (run.ref.runId === runId ? [] : run));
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
      Object.values(run.last.receipt?.bundleDigests ?? {}),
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
  const samples = await openSampleFile(await copyOfBlob(blobs, digest));
  try {
    const digests = new Set<string>();
    for (let index = 0; index < samples.length; index++) {
      const named = samples.at(index)?.controls?.workspace?.digest;
      if (named) digests.add(named);
      if (index % SAMPLES_PER_TURN === 0) await pause();
    }
    return [...digests];
  } finally {
    samples.close();
  }
}
