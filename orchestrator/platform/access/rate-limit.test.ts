import { expect, it } from 'vitest';
import { createRateLimit } from './rate-limit.js';

it('admits a burst of ten seconds, then the steady rate, and counts each key apart', () => {
  let time = 0;
  const limit = createRateLimit(5, () => time);
  function admitted(caller) {
    for (let count = 0; ; count++) {
      try {
        limit(caller);
      } catch {
        return count;
      }
    }
  }
  const caller = { tenant: 'a', actor: 'ci' };
  expect([admitted(caller), admitted(caller), admitted({ ...caller, tenant: 'b' })]).toEqual([50, 0, 50]);
  time += 1000;
  expect(admitted(caller)).toBe(5);
  time += 3_600_000;
  expect(admitted(caller)).toBe(50);
});
