import { canonicalJson, digestBytes, digestJson } from '../../../schemas/json.js';
import { must } from '../../core/plan/checks.js';
import { LIBRARY_ACTOR } from '../../platform/runs/documents.js';
import { FileShelf } from '../../platform/runs/file-shelf.js';
import { RunIndex } from '../../platform/runs/run-index.js';
import { assertKept, importRun } from '../../platform/runs/saved/import-run.js';
import { manifestShape, PAGE_MEDIA_TYPE } from '../../platform/runs/saved/manifest.js';
import { findPlaces, readPage } from '../../platform/runs/saved/pages.js';
import { openStore, type StoreOptions } from '../../store/store.js';
import type { ResultStore } from './content.js';

/** Keeps each result as a run in JetStream, under a receipt signed by a key that NATS never sees. */
export async function openRunStore({
  tenant = 'default',
  ...options
}: StoreOptions & { tenant?: string }): Promise<ResultStore> {
  const store = await openStore(options);
  const index = new RunIndex(store);
  const waiting = new WaitingPages();
  async function findRunId(digest: string): Promise<string | undefined> {
    const find = async () => (await findPlaces(store, tenant, digest))[0]?.runId;
    return (await find()) ?? index.adopt(tenant).then(find);
  }
  const read = (digest: string) => waiting.get(digest) ?? readPage(store, tenant, digest);
  return {
    store: {
      async put({ value, mediaType }) {
        if (mediaType === PAGE_MEDIA_TYPE) return { mediaType, digest: waiting.add(canonicalJson(value)) };
        const manifest = manifestShape.parse(value);
        try {
          await index.refresh(await importRun({ store, tenant, manifest, readPage: read }));
        } finally {
          for (const { digest } of [...manifest.pages, ...(manifest.samplePages ?? [])])
            waiting.release(digest);
        }
        return { mediaType, digest: digestJson(value) };
      },
    },
    resolver: {
      async resolve({ digest, mediaType }) {
        if (mediaType === PAGE_MEDIA_TYPE)
          return { value: await read(digest), classification: 'gold', mediaType };
        const runId = await findRunId(digest);
        if (runId) await assertKept({ store, tenant }, runId);
        await store
          .access(tenant)
          .append(LIBRARY_ACTOR, 'gold.read', { purpose: 'load', runId, blobDigest: digest });
        const value = JSON.parse((await store.blobs(tenant).get(digest)).toString());
        return { value, classification: 'gold', mediaType };
      },
    },
    verifier: {
      verifierId: 'evalmesh.stored-receipt/v1',
      async verify({ reference }) {
        const runId = await findRunId(reference.digest);
        if (!runId) throw new Error('no trusted key signed this content');
        const receipt = await store.run(tenant, runId).receipt();
        const { manifest, table: _, decision, ...bundles } = receipt.bundleDigests;
        return {
          verifiedResultDigest: manifest,
          verifiedExecutedDigest: manifest,
          attestationDigest: digestJson(receipt),
          verifiedProvenanceBundleDigests: Object.values(bundles),
          verifiedPolicyExecutionDigests: decision ? [decision] : [],
        };
      },
    },
    close() {
      waiting.clear();
      return store.close();
    },
  };
}

/** Pages wait for their manifest in a file without a name, so a save that is cut off leaves no gold. */
class WaitingPages {
  private shelf = new FileShelf();
  /** Saves that overlap may share a page. */
  private readonly pages = new Map<string, { place: number; saves: number }>();

  add(text: string): string {
    const digest = digestBytes(text);
    if (!this.pages.has(digest)) this.pages.set(digest, { place: this.shelf.put(text), saves: 0 });
    must(this.pages.get(digest)).saves++;
    return digest;
  }

  get(digest: string): string[] | undefined {
    const page = this.pages.get(digest);
    return page && JSON.parse(this.shelf.get(page.place));
  }

  release(digest: string): void {
    const page = this.pages.get(digest);
    if (page && --page.saves === 0) this.pages.delete(digest);
    if (this.pages.size === 0) this.clear();
  }

  clear(): void {
    this.pages.clear();
    this.shelf.close();
    this.shelf = new FileShelf();
  }
}
