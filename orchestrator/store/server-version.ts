/** `major.minor` of the oldest nats-server that will do. */
export type MinimumVersion = typeof SINGLE_NODE | typeof CLUSTER;

/** Earlier servers cannot fsync before they acknowledge. */
export const SINGLE_NODE = '2.10';
/** Earlier clusters do not guard a conditional append while it replicates. */
export const CLUSTER = '2.11';

export function compareVersions(a: string, b: string): number {
  const [left, right] = [a, b].map((version) => version.match(/\d+/g)?.map(Number) ?? []);
  return [0, 1, 2].map((at) => (left?.[at] ?? 0) - (right?.[at] ?? 0)).find(Boolean) ?? 0;
}
