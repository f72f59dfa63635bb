import { LRUCache } from 'lru-cache';
import { EvalmeshError } from '../../../schemas/errors.js';
import { digestBytes } from '../../../schemas/json.js';
import { undefinedIfDamaged } from '../../store/errors.js';
import type { Store } from '../../store/store.js';
import type { RunRef } from '../../store/subjects.js';
import { keyOf } from '../runs/orchestrator.js';

const CACHE_BYTES = 64 * 2 ** 20;

/** Where a run's view is stored, and in which form. */
export interface Pointer {
  format: number;
  digest: string;
}

/** One kind of thing that is derived from a run, stored as a blob, and kept in memory while there is room. */
export class ViewStore<View extends object> {
  /** By tenant and digest, so that no entry is ever stale. */
  private readonly cache = new LRUCache<string, View>({ maxSize: CACHE_BYTES });
  private readonly builds = new WeakMap<Store, Map<string, Promise<View>>>();

  constructor(
    private readonly bucket: string,
    private readonly format: number,
    private readonly encode: (view: View) => string,
  ) {}

  async pointer(store: Store, { tenant, runId }: RunRef): Promise<Pointer | undefined> {
    return (await store.bucket<Pointer>(this.bucket, tenant).get(runId))?.value;
  }

  async load(store: Store, tenant: string, digest: string, decode: (bytes: Buffer) => View): Promise<View> {
    const key = `${tenant}/${digest}`;
    const known = this.cache.get(key);
    if (known) return known;
    const bytes = await store.blobs(tenant).get(digest);
    const view = decode(bytes);
    // One that is larger than the cache has the cache to itself.
    this.cache.set(key, view, { size: Math.min(bytes.length, CACHE_BYTES) });
    return view;
  }

  /** Readers that come at once share one build. A full store can still be read, though it builds each time. */
  build(store: Store, ref: RunRef, make: () => Promise<View>): Promise<View> {
    const own = this.builds.get(store) ?? new Map<string, Promise<View>>();
    const key = keyOf(ref);
    const makeAndSave = async () => {
      const view = await make();
      await this.save(store, ref, view).catch((error) => {
        if (!(error instanceof EvalmeshError && error.code === 'STORE_FULL')) throw error;
      });
      return view;
    };
    const built = own.get(key) ?? makeAndSave().finally(() => own.delete(key));
    this.builds.set(store, own.set(key, built));
    return built;
  }

  async save(store: Store, ref: RunRef, view: View): Promise<Pointer> {
    const text = this.encode(view);
    const blobs = store.blobs(ref.tenant);
    const pointer = { format: this.format, digest: digestBytes(text) };
    // A blob is never overwritten, so a damaged copy has to go first.
    if (!(await blobs.get(pointer.digest).catch(undefinedIfDamaged))) await blobs.delete(pointer.digest);
    await blobs.put(text);
    await store.bucket<Pointer>(this.bucket, ref.tenant).put(ref.runId, pointer);
    return pointer;
  }
}
