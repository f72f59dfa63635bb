import { refuse } from '../../schemas/errors.js';
import type { RunStatus } from '../../schemas/event.js';
import type { Report } from '../../schemas/report.js';
import type { Store } from '../jetstream/store.js';
import type { Progress } from './activity.js';
import type { StoredRun } from './documents.js';

const BUCKET = 'runs';
const DEFAULT_PAGE_SIZE = 50;
const MAX_PAGE_SIZE = 500;

export interface RunSummary {
  runId: string;
  status: RunStatus | 'queued' | 'running';
  contractId: string;
  contractVersion: string;
  planDigest: string;
  actor: string;
  createTime: string;
  finishTime?: string;
  decisionStatus?: string;
  verdict?: string;
  errorCode?: string;
  executionRunId?: string;
  progress?: Progress;
  waitingFor?: string;
}

export interface RunQuery {
  pageSize?: number;
  pageToken?: string;
  contractId?: string;
  status?: string;
  search?: string;
}

/** Depends on nothing but the journal and the report that it names, so the view can always be rebuilt. */
export function summarize(
  { ref, submitted, finished, unclaimed }: StoredRun,
  report: Report | undefined,
): RunSummary {
  const { contractId, contractVersion, planDigest, actor } = submitted.data;
  return {
    runId: ref.runId,
    status: finished?.data.runStatus ?? (unclaimed ? 'queued' : 'running'),
    contractId,
    contractVersion,
    planDigest,
    actor,
    createTime: submitted.time,
    finishTime: finished?.time,
    decisionStatus: report?.decision?.decisionStatus,
    verdict: report?.decision?.verdict,
    errorCode: finished?.data.errorCode,
    executionRunId: report?.bundles.execution.runId,
    progress: report && progressOf(report),
  };
}

function progressOf({ bundles: { execution, evaluation } }: Report): Progress {
  const { planned, notStarted, completed } = evaluation.coverage;
  if (notStarted < planned)
    return { total: planned, completed: planned - notStarted, failed: planned - notStarted - completed };
  return { total: planned, completed: execution.coverage.started, failed: execution.coverage.failed };
}

interface Mirror {
  revision: number;
  runs: Map<string, RunSummary>;
  /** Newest first. Dropped when a run changes. */
  sorted?: RunSummary[];
}

const positionOf = ({ createTime, runId }: RunSummary) => `${createTime} ${runId}`;

/** The list of runs: a view in a bucket, which each process mirrors and brings up to date when it is read. */
export class RunIndex {
  private readonly mirrors = new Map<string, Promise<Mirror>>();

  constructor(private readonly store: Store) {}

  /** Writes the run's entry, unless a later state of the run is already there. */
  async refresh(run: StoredRun): Promise<void> {
    const bucket = this.bucket(run.ref.tenant);
    const value = { summary: summarize(run, await run.report()), frame: run.last.index };
    for (;;) {
      const entry = await bucket.get(run.ref.runId);
      if (
        (entry && entry.value.frame >= value.frame) ||
        (await bucket.update(run.ref.runId, value, entry?.revision ?? 0))
      )
        return;
    }
  }

  async clear(): Promise<void> {
    await this.store.clearBucket(BUCKET);
  }

  /** Newest first. */
  async all(tenant: string): Promise<readonly RunSummary[]> {
    const known = this.mirrors.get(tenant)?.catch(() => undefined);
    const updated = Promise.resolve(known).then((mirror) =>
      this.catchUp(tenant, mirror ?? { revision: 0, runs: new Map() }),
    );
    this.mirrors.set(tenant, updated);
    const mirror = await updated;
    mirror.sorted ??= [...mirror.runs.values()]
      .reverse()
      .sort((a, b) => (positionOf(a) < positionOf(b) ? 1 : -1));
    return mirror.sorted;
  }

  async page(
    tenant: string,
    { pageSize, pageToken, contractId, status, search }: RunQuery,
  ): Promise<{ runs: RunSummary[]; nextPageToken: string }> {
    const size = Math.min(pageSize || DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE);
    const after = pageToken && Buffer.from(pageToken, 'base64url').toString();
    if (after && !/^\d{4}-\S+Z /.test(after))
      refuse(['pageToken'], 'is not one that a list gave; leave it out to start again');
    const needle = search?.toLowerCase();
    const runs: RunSummary[] = [];
    for (const run of await this.all(tenant)) {
      if (
        (contractId && run.contractId !== contractId) ||
        (status && run.status !== status) ||
        (after && positionOf(run) >= after)
      )
        continue;
      if (
        needle &&
        ![run.runId, run.contractId, run.verdict].some((text) => text?.toLowerCase().includes(needle))
      )
        continue;
      const last = runs[size - 1];
      if (last) return { runs, nextPageToken: Buffer.from(positionOf(last)).toString('base64url') };
      runs.push(run);
    }
    return { runs, nextPageToken: '' };
  }

  private async catchUp(tenant: string, mirror: Mirror): Promise<Mirror> {
    for (const { value, revision } of await this.bucket(tenant).list()) {
      mirror.runs.set(value.summary.runId, value.summary);
      mirror.revision = Math.max(mirror.revision, revision);
      mirror.sorted = undefined;
    }
    return mirror;
  }

  private bucket(tenant: string) {
    return this.store.bucket<{ summary: RunSummary; frame: number }>(BUCKET, tenant);
  }
}
