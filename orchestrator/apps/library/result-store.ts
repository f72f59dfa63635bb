import { sign, verify } from 'node:crypto';
import { canonicalJson, digestJson } from '../../../schemas/json.js';
import type { StoreOptions } from '../../store/store.js';
import type { ContentResolver, ContentStore, Verifier } from './content.js';
import { type Envelope, isEnvelopeType } from './stored.js';

const ACTOR = 'library';

export interface ResultStore {
  store: ContentStore;
  resolver: ContentResolver;
  /** Vouches only for what a trusted key signed when it was saved. */
  verifier: Verifier;
  close(): Promise<void>;
}

interface SignedReceipt {
  receipt: {
    schemaVersion: 'evalmesh.stored-receipt/v1';
    tenant: string;
    keyId: string;
    digest: string;
    bundleDigests: Envelope['report']['bundleDigests'];
  };
  signature: string;
}

/**
 * Keeps results in JetStream, each with a receipt signed by a key that NATS never sees. Reads are journalled.
 */
export async function openResultStore({
  tenant = 'default',
  ...options
}: StoreOptions & { tenant?: string }): Promise<ResultStore> {
  const jetstream = await (await import('../../store/store.js')).openStore(options);
  const blobs = jetstream.blobs(tenant);
  const receipts = jetstream.bucket<SignedReceipt>('receipts', tenant);
  return {
    store: {
      async put({ value, mediaType }) {
        const digest = await blobs.put(canonicalJson(value));
        if (isEnvelopeType(mediaType)) {
          const { keyId, privateKey } = jetstream.keys.signingKey();
          const { bundleDigests } = (value as Envelope).report;
          const receipt = {
            schemaVersion: 'evalmesh.stored-receipt/v1',
            tenant,
            keyId,
            digest,
            bundleDigests,
          } as const;
          await receipts.put(digest, {
            receipt,
            signature: sign(null, Buffer.from(canonicalJson(receipt)), privateKey).toString('hex'),
          });
        }
        return { mediaType, digest };
      },
    },
    resolver: {
      async resolve({ digest, mediaType }) {
        if (isEnvelopeType(mediaType))
          await jetstream.access(tenant).append(ACTOR, 'gold.read', { purpose: 'load', blobDigest: digest });
        return { value: JSON.parse((await blobs.get(digest)).toString()), classification: 'gold', mediaType };
      },
    },
    verifier: {
      verifierId: 'evalmesh.stored-receipt/v1',
      async verify({ reference }) {
        const signed = (await receipts.get(reference.digest))?.value;
        const key = signed && jetstream.keys.find(signed.receipt.keyId);
        if (
          !key ||
          signed.receipt.tenant !== tenant ||
          !verify(
            null,
            Buffer.from(canonicalJson(signed.receipt)),
            key.publicKey,
            Buffer.from(signed.signature, 'hex'),
          )
        ) {
          throw new Error('no trusted key signed this content');
        }
        const {
          digest,
          bundleDigests: { decision, ...bundles },
        } = signed.receipt;
        return {
          verifiedResultDigest: digest,
          verifiedExecutedDigest: digest,
          attestationDigest: digestJson(signed),
          verifiedProvenanceBundleDigests: Object.values(bundles),
          verifiedPolicyExecutionDigests: decision ? [decision] : [],
        };
      },
    },
    close: () => jetstream.close(),
  };
}
