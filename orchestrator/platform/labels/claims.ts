import type { Store } from '../../store/store.js';

/** By run and item. Only a courtesy: two labels for one item are both kept. */
export const claimsOf = (store: Store, tenant: string) =>
  store.bucket<{ itemId: string; owner: string; untilMs: number }>('label_claims', tenant);
