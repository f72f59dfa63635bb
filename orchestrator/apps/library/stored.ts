import { type Static, Type } from '@sinclair/typebox';
import { EvalmeshError } from '../../../schemas/errors.js';
import { list, strict, text } from '../../../schemas/fields.js';
import { canonicalJson, digestBytes, digestJson, type Json } from '../../../schemas/json.js';
import { Plan } from '../../../schemas/plan.js';
import { stageOf } from '../../../schemas/record.js';
import { Report } from '../../../schemas/report.js';
import { createValidator } from '../../../schemas/validate.js';
import { planDifferences } from '../../core/plan/plan-differences.js';
import { ContentDescriptor, type ContentResolver, type ContentStore, type Verifier } from './content.js';
import type { PreparedEvaluation } from './evaluation.js';
import type { HeldRun } from './result.js';
import { type EvaluationResult, type ExecutedEvaluation, sourceOf, toExecuted, toResult } from './result.js';

export const EVALUATION_RESULT_MEDIA_TYPE = 'application/vnd.evalmesh.evaluation-result+json;version=1';
export const EXECUTED_EVALUATION_MEDIA_TYPE = 'application/vnd.evalmesh.executed-evaluation+json;version=1';
const RECORDS_MEDIA_TYPE = 'application/vnd.evalmesh.records+json;version=1';
const PAGE_CHARACTERS = 1_000_000;

export class EvaluationResultStoreError extends EvalmeshError {
  override name = 'EvaluationResultStoreError';
}

/** A manifest: the records are in pages of their own, so no document holds a whole run. */
const Envelope = strict({ schemaVersion: text, plan: Plan, report: Report, pages: list(ContentDescriptor) });
export type Envelope = Static<typeof Envelope>;

const [envelopes, descriptors, pageShape] = [
  createValidator(Envelope),
  createValidator(ContentDescriptor),
  createValidator(list(Type.String())),
];

const RESULT = {
  prefix: 'EVAL_RUNTIME_RESULT',
  schemaVersion: 'evalmesh.stored-result/v1',
  mediaType: EVALUATION_RESULT_MEDIA_TYPE,
  stages: ['execution', 'evaluation'],
  attested: 'verifiedResultDigest',
} as const;
const EXECUTED = {
  prefix: 'EVAL_RUNTIME_EXECUTED',
  schemaVersion: 'evalmesh.stored-executed/v1',
  mediaType: EXECUTED_EVALUATION_MEDIA_TYPE,
  stages: ['execution'],
  attested: 'verifiedExecutedDigest',
} as const;
type Kind = typeof RESULT | typeof EXECUTED;

export const isEnvelopeType = (mediaType: string): boolean => mediaType !== RECORDS_MEDIA_TYPE;

interface LoadOptions {
  reference: ContentDescriptor;
  resolver: ContentResolver;
  verifier: Verifier;
}

export const saveEvaluationResult = ({
  result,
  store,
}: {
  result: EvaluationResult;
  store: ContentStore;
}): Promise<ContentDescriptor> => save(RESULT, result, store);

export const saveExecutedEvaluation = ({
  executed,
  store,
}: {
  executed: ExecutedEvaluation;
  store: ContentStore;
}): Promise<ContentDescriptor> => save(EXECUTED, executed, store);

/** Admits a stored result only under the very plan that produced it. */
export async function loadEvaluationResult({
  prepared,
  ...options
}: LoadOptions & { prepared: PreparedEvaluation }): Promise<EvaluationResult> {
  return toResult(await load(RESULT, options, prepared.plan));
}

export async function loadExecutedEvaluation(options: LoadOptions): Promise<ExecutedEvaluation> {
  return toExecuted(await load(EXECUTED, options), 'store');
}

function fail({ prefix }: Kind, code: string, message: string): never {
  throw new EvaluationResultStoreError(`${prefix}_${code}`, message);
}

/** The host's own error may quote gold, so only the step that failed is named. */
async function guarded<T>(kind: Kind, code: string, message: string, step: () => Promise<T> | T): Promise<T> {
  try {
    return await step();
  } catch {
    return fail(kind, code, message);
  }
}

async function save(
  kind: Kind,
  handle: EvaluationResult | ExecutedEvaluation,
  store: ContentStore,
): Promise<ContentDescriptor> {
  const source = sourceOf(handle, `${kind.prefix}_NOT_CANONICAL`);
  const put = async (value: Json, mediaType: string) => {
    const bytes = canonicalJson(value);
    const wanted = { mediaType, digest: digestBytes(bytes), size: Buffer.byteLength(bytes) };
    const stored = await guarded(kind, 'STORE_FAILED', 'The content store failed.', () =>
      store.put({ value: JSON.parse(bytes), classification: 'gold', digest: wanted.digest, mediaType }),
    );
    const faithful =
      descriptors.is(stored) &&
      stored.digest === wanted.digest &&
      stored.mediaType === mediaType &&
      (stored.size ?? wanted.size) === wanted.size;
    return faithful
      ? stored
      : fail(kind, 'STORE_FAILED', 'The content store described other content than it was given.');
  };

  const pages: ContentDescriptor[] = [];
  let [page, characters]: [string[], number] = [[], 0];
  for (const stage of kind.stages) {
    for await (const batch of source.records()) {
      for (const record of batch.filter((each) => stageOf(JSON.parse(each.text)) === stage)) {
        page.push(record.text);
        characters += record.text.length;
        if (characters < PAGE_CHARACTERS) continue;
        pages.push(await put(page, RECORDS_MEDIA_TYPE));
        [page, characters] = [[], 0];
      }
    }
  }
  if (page.length > 0) pages.push(await put(page, RECORDS_MEDIA_TYPE));
  return put(
    { schemaVersion: kind.schemaVersion, plan: source.plan, report: source.report, pages } as Json,
    kind.mediaType,
  );
}

async function load(
  kind: Kind,
  { reference, resolver, verifier }: LoadOptions,
  today?: Plan,
): Promise<HeldRun> {
  if (!descriptors.is(reference) || reference.mediaType !== kind.mediaType)
    fail(kind, 'REFERENCE_INVALID', `The reference is not a descriptor of ${kind.mediaType}.`);
  const invalid = () => fail(kind, 'CONTENT_INVALID', 'The stored content is not what its digest names.');
  const fetchContent = async (descriptor: ContentDescriptor): Promise<Json> => {
    const content = await guarded(kind, 'RESOLVE_FAILED', 'The stored content could not be fetched.', () =>
      resolver.resolve(descriptor),
    );
    const bytes = await guarded(kind, 'CONTENT_INVALID', 'The stored content is not JSON.', () =>
      canonicalJson(content.value),
    );
    return content.classification === 'gold' && digestBytes(bytes) === descriptor.digest
      ? JSON.parse(bytes)
      : invalid();
  };

  const envelope = await fetchContent(reference);
  if (
    !envelopes.is(envelope) ||
    envelope.schemaVersion !== kind.schemaVersion ||
    digestJson(envelope.plan) !== envelope.report.planDigest
  )
    return invalid();
  const { plan, report, pages } = envelope;
  if (today && planDifferences(plan, today).length > 0)
    fail(kind, 'PLAN_MISMATCH', 'The result was measured under another plan; prepare the same declaration.');

  const { executionPlanDigest, executionInputDigest } = plan.digests;
  const subject = { reference, planDigest: report.planDigest, executionPlanDigest, executionInputDigest };
  const vouched = await guarded(
    kind,
    'VERIFICATION_FAILED',
    'The verifier did not vouch for this content.',
    async () => {
      const attestation = await verifier.verify(subject);
      const digests = [
        ...attestation.verifiedProvenanceBundleDigests,
        ...(attestation.verifiedPolicyExecutionDigests ?? []),
      ];
      if (
        attestation[kind.attested] !== reference.digest ||
        !attestation.attestationDigest ||
        new Set(digests).size < digests.length
      )
        throw new Error();
      return digests;
    },
  );

  async function* records() {
    for (const descriptor of pages) {
      const page = await fetchContent(descriptor);
      yield (pageShape.is(page) ? page : invalid()).map((record) => ({
        text: record,
        digest: digestBytes(record),
      }));
    }
  }
  // Every page is read once now, so that a load is whole or does not happen.
  for await (const _ of records());

  const claims = kind === RESULT ? Object.values(report.bundleDigests) : [report.bundleDigests.execution];
  return {
    plan,
    report: claims.every((claim) => vouched.includes(claim)) ? report : distrust(report),
    records,
  };
}

/** A checksum shows that bytes are intact, not who made them. */
function distrust(report: Report): Report {
  const { decision, status, provenance } = report;
  return {
    ...report,
    provenance: { ...provenance, trust: 'unknown' },
    ...(decision && {
      status: { ...status, conclusionStatus: 'inconclusive' },
      decision: {
        decisionStatus: 'not-decided',
        analysisId: decision.analysisId,
        reasonCodes: ['decision-execution-provenance-indeterminate'],
      },
    }),
  };
}
