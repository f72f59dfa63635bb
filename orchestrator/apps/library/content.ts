import type { Static } from '@sinclair/typebox';
import { type Classification, count, digest, optional, strict, text } from '../../../schemas/fields.js';
import type { Json } from '../../../schemas/json.js';

export const ContentDescriptor = strict({
  mediaType: text,
  digest,
  size: optional(count),
  uri: optional(text),
});
export type ContentDescriptor = Static<typeof ContentDescriptor>;

export interface Content {
  value: Json;
  classification: Classification;
  mediaType?: string;
}

export interface ContentStore {
  put(content: Required<Content> & { digest: string }): Promise<ContentDescriptor> | ContentDescriptor;
}

export interface ContentResolver {
  resolve(reference: ContentDescriptor): Promise<Content> | Content;
}

/** What a verifier vouches for, from evidence that it keeps outside the envelope. */
export interface Attestation {
  verifiedResultDigest?: string;
  verifiedExecutedDigest?: string;
  attestationDigest: string;
  verifiedProvenanceBundleDigests: string[];
  /** Decision digests. */
  verifiedPolicyExecutionDigests?: string[];
}

export interface Verifier {
  verifierId: string;
  verify(subject: {
    reference: ContentDescriptor;
    planDigest: string;
    executionPlanDigest: string;
    executionInputDigest: string;
  }): Promise<Attestation> | Attestation;
}
