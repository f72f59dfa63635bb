import { expect, test } from 'vitest';
import { createRandom, shuffle } from './random.js';

test('the stream is frozen, since sealed orders depend on it', () => {
  const random = createRandom('evalmesh');
  expect([random(), random()]).toMatchInlineSnapshot(`
    [
      0.36518196831457317,
      0.1206945888698101,
    ]
  `);
});

test('near-identical seeds shuffle into every order equally often', () => {
  const counts = new Map();
  for (let seed = 0; seed < 24_000; seed++) {
    const order = Uint32Array.of(0, 1, 2, 3);
    shuffle(order, createRandom(`seed ${seed}`));
    counts.set(order.join(), (counts.get(order.join()) ?? 0) + 1);
  }
  const chiSquared = [...counts.values()].reduce((sum, count) => sum + (count - 1000) ** 2 / 1000, 0);
  expect(counts.size).toBe(24);
  // The 99.9th percentile at 23 degrees of freedom.
  expect(chiSquared).toBeLessThan(49.7);
});
