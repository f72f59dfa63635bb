import type { AccessEvent } from '../../schemas/access-event.js';
import type { RunEvent, RunStatus } from '../../schemas/event.js';
import type { EvidenceRef, Receipt } from '../../schemas/frame.js';
import type { Plan } from '../../schemas/plan.js';
import type { Stage } from '../../schemas/record.js';
import type { Report } from '../../schemas/report.js';
import { Chain } from './chain.js';
import { IntegrityError, undefinedIfDamaged } from './errors.js';
import { fetchEvidence, recordsOf, scanEvidence } from './evidence.js';
import type { OpenedFrame } from './frame.js';
import { imagesIn } from './sample-images.js';
import { splitLines } from './split-lines.js';
import type { Store } from './store.js';
import type { RunRef } from './subjects.js';

export interface Verification extends RunRef {
  verified: boolean;
  /** The first thing wrong. Absent exactly when verified. */
  fault?: { place: string; reason: string };
  /** How much was checked and found good. */
  frames: number;
  events: number;
  records: number;
  gold: 'checked' | 'erased' | 'not-included';
  erasure?: AccessEvent<'gold.erased'>;
  /** Present only when verified. */
  runStatus?: RunStatus;
  receipt?: Receipt;
  /**
   * The stages whose evidence lies in an earlier run. The store verifies those runs too; an archive cannot.
   */
  reused?: { stage: Stage; runId: string; gold: Verification['gold'] }[];
}

/** A run to verify, from the store or from an archive. */
export interface RunSource {
  /** Opened, and each checked against the one before. */
  frames: AsyncIterable<OpenedFrame>;
  /** The evidence of the frame last yielded. Absent where gold is not included. */
  evidence?(ref: EvidenceRef, frame: OpenedFrame): Promise<Buffer | undefined>;
  /** Of this run, or of the one that is named. */
  erasure?(runId?: string): Promise<AccessEvent<'gold.erased'> | undefined>;
  /** The content, if it is there and has this digest. Asked of the plan and then of the report. */
  document(digest: string): Promise<Buffer | undefined>;
  /**
   * Whether a blob is there and has this digest. Absent for an archive, which holds no submission or dataset.
   */
  isWhole?(digest: string): Promise<boolean>;
  /** The images that a dataset lists, or undefined if it is not whole. Absent for an archive too. */
  imagesOf?(digest: string): Promise<Set<string> | undefined>;
  assertEnd?(): Promise<void>;
}

/**
 * Checks a run from its first frame to its receipt, with its evidence, plan and report, and the runs that it
 * reuses.
 */
export async function verifyRun(store: Store, { tenant, runId }: RunRef): Promise<Verification> {
  const result = await verifyStored(store, { tenant, runId });
  if (result.frames === 0 && result.fault?.reason === NO_RECEIPT) throw store.run(tenant, runId).notFound();
  const { receipt, runStatus, reused = [], ...counts } = result;
  let source: Verification | undefined;
  for (const each of reused) {
    if (source?.runId !== each.runId) source = await verifyStored(store, { tenant, runId: each.runId });
    each.gold = source.gold;
    if (source.verified && source.receipt?.bundleDigests[each.stage] === receipt?.bundleDigests[each.stage])
      continue;
    const { place, reason } = source.fault ?? { place: 'the receipt', reason: 'it signs another bundle' };
    return { ...counts, verified: false, fault: { place: `the reused run ${each.runId}, ${place}`, reason } };
  }
  return result;
}

function verifyStored(store: Store, run: RunRef): Promise<Verification> {
  const { tenant, runId } = run;
  const evidence = scanEvidence(store.broker, run);
  return verifySource(run, {
    frames: new Chain<RunEvent>(store.broker, store.keys, { tenant, runId }, true).read(),
    evidence: (ref) => fetchEvidence(ref, evidence.find),
    erasure: (named = runId) => store.access(tenant).erasureOf(named),
    document: (digest) => store.blobs(tenant).get(digest).catch(undefinedIfDamaged),
    isWhole: async (digest) =>
      (await drain(store.blobs(tenant).stream(digest)).catch(undefinedIfDamaged)) ?? false,
    imagesOf: (digest) => findImages(store.blobs(tenant).stream(digest)).catch(undefinedIfDamaged),
  }).finally(evidence.close);
}

async function drain(chunks: AsyncIterable<Buffer>): Promise<true> {
  for await (const _ of chunks);
  return true;
}

async function findImages(dataset: AsyncIterable<Buffer>): Promise<Set<string>> {
  const images = new Set<string>();
  for await (const line of splitLines(dataset))
    for (const digest of imagesIn(line.toString())) images.add(digest);
  return images;
}

/** The first of a dataset and its images that is not whole. */
async function findGoldFault(source: RunSource, digest: string): Promise<IntegrityError | undefined> {
  if (!source.imagesOf) return undefined;
  const images = await source.imagesOf(digest);
  if (!images) return notWhole('dataset', digest);
  for (const image of images) if (!(await source.isWhole?.(image))) return notWhole('image', image);
  return undefined;
}

const NO_RECEIPT =
  'the journal ends here without a receipt, so the run has not finished or its end was cut off';

export async function verifySource({ tenant, runId }: RunRef, source: RunSource): Promise<Verification> {
  const gold = source.evidence ? 'checked' : 'not-included';
  const result: Verification = { tenant, runId, verified: false, frames: 0, events: 0, records: 0, gold };
  let first: RunEvent | undefined;
  let last: OpenedFrame | undefined;
  try {
    for await (const frame of source.frames) {
      first ??= frame.events[0];
      last = frame;
      if (source.evidence && !result.erasure) {
        const bytes = frame.evidence && (await source.evidence(frame.evidence, frame));
        const erasure = frame.evidence && !bytes && (await source.erasure?.());
        if (erasure) Object.assign(result, { gold: 'erased', erasure });
        else result.records += recordsOf(frame, bytes).length;
      }
      result.frames++;
      result.events += frame.events.length;
    }
    const receipt = last?.receipt;
    if (!receipt)
      throw new IntegrityError(
        last ? `after frame ${last.index} (event ${last.nextSequence - 1})` : 'frame 0',
        NO_RECEIPT,
      );
    if (first?.eventKind !== 'run.submitted' || first.data.planDigest !== receipt.planDigest) {
      throw new IntegrityError('the receipt', 'it signs another plan than the one submitted');
    }
    const plan = await requireDocument(source, 'plan', receipt.planDigest);
    if (receipt.bundleDigests.labels) await checkLabels(source, JSON.parse(plan.toString()));
    const report = receipt.reportDigest && (await requireDocument(source, 'report', receipt.reportDigest));
    const { table, manifest } = receipt.bundleDigests;
    if (manifest && (await source.isWhole?.(manifest)) === false) throw notWhole('manifest', manifest);
    if (table && (await source.isWhole?.(table)) === false) throw notWhole('score table', table);
    const { submissionDigest, datasetDigest } = first.data;
    if ((await source.isWhole?.(submissionDigest)) === false) throw notWhole('submission', submissionDigest);
    const fault = !result.erasure && (await findGoldFault(source, datasetDigest));
    if (fault) {
      const erasure = await source.erasure?.();
      if (!erasure) throw fault;
      Object.assign(result, { gold: 'erased', erasure });
    }
    await source.assertEnd?.();
    const finished = last?.events.at(-1) as RunEvent<'run.finished'>;
    const { runStatus } = finished.data;
    return {
      ...result,
      verified: true,
      runStatus,
      receipt,
      // A saved result holds all its evidence, and what it was built on may never have been saved.
      reused: report && !manifest ? reusedStages(report, runId) : [],
    };
  } catch (error) {
    if (!(error instanceof IntegrityError)) throw error;
    return { ...result, fault: { place: error.place, reason: error.reason } };
  }
}

/** Labels are erased with the run that they were given for, which may be an earlier one. */
async function checkLabels(source: RunSource, { labelSources }: Plan): Promise<void> {
  for (const { runId, digest } of labelSources?.batches ?? [])
    if ((await source.isWhole?.(digest)) === false && !(await source.erasure?.(runId)))
      throw notWhole('labels', digest);
}

async function requireDocument(source: RunSource, name: string, digest: string): Promise<Buffer> {
  const bytes = await source.document(digest);
  if (!bytes) throw notWhole(name, digest);
  return bytes;
}

const notWhole = (name: string, digest: string) =>
  new IntegrityError(`the ${name} (${digest})`, 'it is missing or altered');

function reusedStages(report: Buffer, ownRunId: string): Verification['reused'] {
  const { bundles }: Partial<Report> = JSON.parse(report.toString());
  return Object.entries<{ runId: string }>(bundles ?? {})
    .filter(([, { runId }]) => runId !== ownRunId)
    .map(([stage, { runId }]) => ({ stage: stage as Stage, runId, gold: 'not-included' }));
}
