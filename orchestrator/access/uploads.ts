// A digest is no secret: every plan shows its dataset's.
// So naming one must not give the use of what it names.
import { EvalmeshError, refuse } from '../../schemas/errors.js';
import type { Blobs } from '../jetstream/blobs.js';
import type { Store } from '../jetstream/store.js';
import type { Principal } from './keys.js';

export interface Upload {
  digest: string;
  actor: string;
  /** When it was uploaded, or last found to be in use. */
  timeMs: number;
}

/** By digest and actor. */
export const uploads = (store: Store, tenant: string) => store.bucket<Upload>('uploads', tenant);

export async function noteUpload(store: Store, tenant: string, { digest, actor }: Omit<Upload, 'timeMs'>) {
  await uploads(store, tenant).put([digest, actor], { digest, actor, timeMs: Date.now() });
}

/**
 * Whoever chooses a run's evaluators can read its gold out of the scores, so they must have had it already.
 */
export async function admitDataset(store: Store, { tenant, actor, roles }: Principal, digest: string) {
  if (await uploads(store, tenant).get([digest, actor])) return;
  if (!roles.includes('gold') || !(await store.blobs(tenant).has(digest)))
    refuse(['dataset', 'digest'], 'names nothing that this key has uploaded; upload the samples first');
  await store.access(tenant).append(actor, 'gold.read', { purpose: 'dispatch', blobDigest: digest });
}

/** A tar header has NUL bytes and JSON has none, so no dataset or plan can pass for a workspace. */
export async function readWorkspace(blobs: Blobs, digest: string): Promise<Buffer> {
  const content = await blobs.get(digest);
  if (content.subarray(0, 512).includes(0)) return content;
  throw new EvalmeshError('BLOB_NOT_FOUND', `no workspace with the digest ${digest} is stored`);
}
