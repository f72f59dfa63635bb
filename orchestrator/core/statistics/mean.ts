export function mean(values: ArrayLike<number> & Iterable<number>): number {
  let sum = 0;
  for (const value of values) sum += value;
  // Finite values can still overflow when they are added.
  return Number.isFinite(sum)
    ? sum / values.length
    : [...values].reduce((total, value) => total + value / values.length, 0);
}
