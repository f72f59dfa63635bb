import type { AccessEvent } from '../../schemas/access-event.js';
import { EvalmeshError } from '../../schemas/errors.js';
import type { RunEvent, RunStatus } from '../../schemas/event.js';
import type { EvidenceRef, Receipt } from '../../schemas/frame.js';
import { Chain } from './chain.js';
import { IntegrityError } from './errors.js';
import { fetchEvidence, recordsOf, scanEvidence } from './evidence.js';
import type { OpenedFrame } from './frame.js';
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
}

/** A run to verify, from the store or from an archive. */
export interface RunSource {
  /** Opened, and each checked against the one before. */
  frames: AsyncIterable<OpenedFrame>;
  /** The evidence of the frame last yielded. Absent where gold is not included. */
  evidence?(ref: EvidenceRef, frame: OpenedFrame): Promise<Buffer | undefined>;
  erasure?(): Promise<AccessEvent<'gold.erased'> | undefined>;
  /** Whether content that has this digest is there. Asked of the plan and then of the report. */
  hasDocument(digest: string): Promise<boolean>;
  assertEnd?(): Promise<void>;
}

/** Checks a run from its first frame to its receipt, with its evidence, plan and report. */
export async function verifyRun(store: Store, run: RunRef): Promise<Verification> {
  const { tenant, runId } = run;
  const evidence = scanEvidence(store.broker, run);
  const result = await verifySource(run, {
    frames: new Chain<RunEvent>(store.broker, store.keys, { tenant, runId }, true).read(),
    evidence: (ref) => fetchEvidence(ref, evidence.find),
    erasure: () => store.access(tenant).erasureOf(runId),
    hasDocument: (digest) => store.blobs(tenant).get(digest).then(Boolean, falseIfNotFound),
  }).finally(evidence.close);
  if (result.frames === 0 && result.fault?.reason === NO_RECEIPT) throw store.run(tenant, runId).notFound();
  return result;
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
    for (const [name, digest] of Object.entries({ plan: receipt.planDigest, report: receipt.reportDigest })) {
      if (digest && !(await source.hasDocument(digest)))
        throw new IntegrityError(`the ${name} (${digest})`, 'it is missing or altered');
    }
    await source.assertEnd?.();
    const finished = last?.events.at(-1) as RunEvent<'run.finished'>;
    const { runStatus } = finished.data;
    return { ...result, verified: true, runStatus, receipt };
  } catch (error) {
    if (!(error instanceof IntegrityError)) throw error;
    return { ...result, fault: { place: error.place, reason: error.reason } };
  }
}

function falseIfNotFound(error: unknown): false {
  if (error instanceof IntegrityError || (error instanceof EvalmeshError && error.code === 'BLOB_NOT_FOUND'))
    return false;
  throw error;
}
