import type { Role } from '../../../schemas/access-event.js';

/**
 * Each view, and the roles that can use it. A key lands on the first that it can use.
 * A view is served at `/NAME`. Ids go in the query, since a path cannot hold an id such as "..".
 */
const ROLES_BY_VIEW = {
  runs: ['viewer', 'dispatcher', 'auditor'],
  dispatch: ['dispatcher'],
  run: ['viewer', 'dispatcher'],
  samples: ['viewer'],
  plan: ['viewer', 'dispatcher'],
  history: ['viewer'],
  compare: ['viewer'],
  registry: ['viewer', 'dispatcher', 'registrar'],
  audit: ['auditor'],
  labels: ['labeller'],
  keys: undefined,
} satisfies Record<string, Role[] | undefined>;

export type View = keyof typeof ROLES_BY_VIEW;
export const VIEWS = Object.keys(ROLES_BY_VIEW) as View[];

/** Undefined for a view that every key can use. */
export const rolesFor = (view: View): Role[] | undefined => ROLES_BY_VIEW[view];

export type Params = Record<string, string | undefined>;

/** Relative, so that the console also works under a proxy's path prefix. */
export function pathTo(view: View, params: Params = {}): string {
  const given = Object.entries(params).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `${view}?${new URLSearchParams(given)}` : view;
}
