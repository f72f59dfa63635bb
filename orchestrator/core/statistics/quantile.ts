/** The quantile of ascending values, interpolated linearly. There must be at least one value. */
export function quantile(sorted: ArrayLike<number>, probability: number): number {
  const position = probability * (sorted.length - 1);
  const below = sorted[Math.floor(position)];
  const above = sorted[Math.ceil(position)];
  if (below === undefined || above === undefined) {
    throw new RangeError(`${sorted.length} values have no quantile at ${probability}`);
  }
  const fraction = position % 1;
  const gap = above - below;
  return Number.isFinite(gap) ? below + gap * fraction : below * (1 - fraction) + above * fraction;
}
