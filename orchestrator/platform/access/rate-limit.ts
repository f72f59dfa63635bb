import { LRUCache } from 'lru-cache';
import type { Caller } from '../../../schemas/access-event.js';
import { EvalmeshError } from '../../../schemas/errors.js';

const BURST_MS = 10_000;

/**
 * Each key may make `perSecond` requests a second, and save up ten seconds' worth.
 * The check throws past that.
 */
export function createRateLimit(perSecond: number, now = () => performance.now()): (caller: Caller) => void {
  /** When each key's requests so far will have been paid for. */
  const paidAt = new LRUCache<string, number>({ max: 10_000 });
  return ({ tenant, actor }) => {
    const key = `${tenant}/${actor}`;
    const time = now();
    const due = Math.max(paidAt.get(key) ?? 0, time) + 1000 / perSecond;
    if (due > time + BURST_MS)
      throw new EvalmeshError('RATE_LIMITED', `a key may make ${perSecond} requests a second; slow down`);
    paidAt.set(key, due);
  };
}
