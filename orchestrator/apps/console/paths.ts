/** Each view is served at `/NAME`. Ids go in the query, since a path cannot hold an id such as "..". */
export const VIEWS = [
  'runs',
  'dispatch',
  'run',
  'samples',
  'plan',
  'history',
  'compare',
  'registry',
  'audit',
] as const;
export type View = (typeof VIEWS)[number];

export type Params = Record<string, string | undefined>;

/** Relative, so that the console also works under a proxy's path prefix. */
export function pathTo(view: View, params: Params = {}): string {
  const given = Object.entries(params).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `${view}?${new URLSearchParams(given)}` : view;
}
