/**
 * Uniform numbers in [0, 1), the same for the same seed on every machine: the sfc32 generator.
 * Sealed sample orders depend on this stream, so changing it changes results.
 */
export function createRandom(seed: string): () => number {
  let a = 0x243f6a88;
  let b = 0x85a308d3 | 0;
  let c = 0x13198a2e;
  let counter = 1;
  const next = () => {
    const output = (a + b + counter) | 0;
    counter = (counter + 1) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + output) | 0;
    return (output >>> 0) / 2 ** 32;
  };
  for (let index = 0; index < seed.length; index++) {
    a ^= Math.imul(seed.charCodeAt(index), 0x9e3779b1);
    next();
    next();
  }
  // Spread the last characters through the state, so that similar seeds start far apart.
  for (let round = 0; round < 16; round++) next();
  return next;
}

/** Puts the array in a uniformly random order, in place. */
export function shuffle(array: Uint32Array | unknown[], random: () => number): void {
  const items: { [index: number]: unknown } = array;
  for (let last = array.length - 1; last > 0; last--) {
    const pick = Math.floor(random() * (last + 1));
    const item = items[last];
    items[last] = items[pick];
    items[pick] = item;
  }
}
