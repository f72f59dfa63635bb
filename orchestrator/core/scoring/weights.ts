import { type Path, refuse } from '../../../schemas/errors.js';

export interface Weighted {
  value: number;
  weight: number;
}

export function requireWhole(weights: readonly number[], path: Path): void {
  const total = weights.reduce((a, b) => a + b, 0);
  if (Math.abs(total - 1) > 1e-9)
    refuse(path, `the weights add up to ${Number(total.toPrecision(12))}; make them add up to 1`);
}

/**
 * Measured from the first value, so that equal values give exactly that value and never leave their scale.
 */
export function weightedMean(parts: readonly Weighted[]): number {
  const origin = parts[0]?.value ?? Number.NaN;
  let sum = 0;
  let total = 0;
  for (const { value, weight } of parts) {
    sum += (value - origin) * weight;
    total += weight;
  }
  return origin + sum / total;
}
