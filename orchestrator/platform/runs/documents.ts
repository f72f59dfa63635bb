import { EvalmeshError } from '../../../schemas/errors.js';
import type { RunEvent } from '../../../schemas/event.js';
import { canonicalJson, digestBytes } from '../../../schemas/json.js';
import type { Plan } from '../../../schemas/plan.js';
import type { Report } from '../../../schemas/report.js';
import type { Submission } from '../../../schemas/submission.js';
import { writeTable } from '../../core/table/format.js';
import type { ScoreTable } from '../../core/table/score-table.js';
import type { RunFrame } from '../../store/run-journal.js';
import type { Store } from '../../store/store.js';
import type { RunRef } from '../../store/subjects.js';
import { systemRuntime } from '../runtime/runtime.js';

export const MAX_RUN_ID_LENGTH = 128;
/** Submits the results that the library saves. No key has this name. */
export const LIBRARY_ACTOR = 'library';
const NO_SAMPLES = digestBytes('');

export const isRunId = (text: string): boolean => /^\P{C}+$/u.test(text) && text.length <= MAX_RUN_ID_LENGTH;

/**
 * What a run's journal says of it. Every document is fetched by a digest that an authenticated frame names.
 */
export class StoredRun {
  private constructor(
    private readonly store: Store,
    readonly ref: RunRef,
    readonly submitted: RunEvent<'run.submitted'>,
    readonly last: RunFrame,
  ) {}

  static async find(store: Store, { tenant, runId }: RunRef): Promise<StoredRun | undefined> {
    const journal = store.run(tenant, runId);
    const [submitted, last] = await Promise.all([journal.submitted(), journal.last()]);
    return submitted && last && new StoredRun(store, { tenant, runId }, submitted, last);
  }

  static async open(store: Store, ref: RunRef): Promise<StoredRun> {
    const run = await StoredRun.find(store, ref);
    if (!run) throw store.run(ref.tenant, ref.runId).notFound();
    return run;
  }

  /** Present only under a receipt that verifies. */
  get finished(): RunEvent<'run.finished'> | undefined {
    const event = this.last.events.at(-1);
    return this.last.receipt && event?.eventKind === 'run.finished' ? event : undefined;
  }

  /** Nobody has claimed it since it was submitted or released. */
  get unclaimed(): boolean {
    return ['run.submitted', 'run.released'].includes(this.last.events.at(-1)?.eventKind ?? '');
  }

  /** It ran in the library, and came here with its result. */
  get isSaved(): boolean {
    return this.submitted.data.actor === LIBRARY_ACTOR;
  }

  /** False for a result that format 1 saved. */
  get hasSamples(): boolean {
    return this.submitted.data.datasetDigest !== NO_SAMPLES;
  }

  /** When it started and ended, which for a saved result is before its journal was written. */
  times(report: Report | undefined): { createTime: string; finishTime?: string } {
    return this.isSaved && report
      ? { createTime: report.startedAt, finishTime: report.finishedAt }
      : { createTime: this.submitted.time, finishTime: this.finished?.time };
  }

  plan(): Promise<Plan> {
    return this.read(this.submitted.data.planDigest);
  }

  submission(): Promise<Submission> {
    return this.read(this.submitted.data.submissionDigest);
  }

  async report(): Promise<Report | undefined> {
    const digest = this.last.receipt?.reportDigest;
    return digest === undefined ? undefined : this.read(digest);
  }

  async requireReport(): Promise<Report> {
    const report = await this.report();
    if (report) return report;
    const cause = this.finished ? 'ended without a report' : 'has not finished; let it finish first';
    throw new EvalmeshError('RUN_UNFINISHED', `run ${this.ref.runId} ${cause}`);
  }

  private read<T extends Plan | Report | Submission>(digest: string): Promise<T> {
    return readDocument<T>(this.store, this.ref.tenant, digest);
  }
}

export async function readDocument<T extends Plan | Report | Submission = Plan>(
  store: Store,
  tenant: string,
  digest: string,
): Promise<T> {
  return JSON.parse((await store.blobs(tenant).get(digest)).toString());
}

export function storeDocument(
  store: Store,
  tenant: string,
  document: Plan | Report | Submission,
): Promise<string> {
  return store.blobs(tenant).put(canonicalJson(document));
}

export function storeTable(store: Store, tenant: string, table: ScoreTable): Promise<string> {
  async function* chunks() {
    for (const line of writeTable(table)) {
      yield Buffer.from(line);
      await systemRuntime.pause();
    }
  }
  return store.blobs(tenant).put(chunks());
}
