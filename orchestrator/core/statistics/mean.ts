export function mean(values: ArrayLike<number> & Iterable<number>): number {
  let sum = 0;
  for (let index = 0; index < values.length; index++) sum += values[index] ?? 0;
  // Finite values can still overflow when they are added.
  return Number.isFinite(sum)
    ? sum / values.length
    : [...values].reduce((total, value) => total + value / values.length, 0);
}
