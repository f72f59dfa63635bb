import type { StoreOptions } from '../../store/store.js';
import type { ResultStore } from './content.js';

/** Keeps results in JetStream, as runs that the command line sees too. Its code loads only when asked for. */
export async function openResultStore(options: StoreOptions & { tenant?: string }): Promise<ResultStore> {
  return (await import('./run-store.js')).openRunStore(options);
}
