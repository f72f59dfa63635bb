import type { Classification } from '../../../schemas/fields.js';
import type { Json } from '../../../schemas/json.js';
import type { ContentDescriptor } from '../../platform/runs/saved/manifest.js';

export type { ContentDescriptor };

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

export interface ResultStore {
  store: ContentStore;
  resolver: ContentResolver;
  /** Vouches only for what a trusted key signed when it was saved. */
  verifier: Verifier;
  close(): Promise<void>;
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
