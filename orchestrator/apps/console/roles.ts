import { createContext, use } from 'react';
import type { Role } from '../../../schemas/access-event.js';
import { rolesFor, type View } from './paths.js';

export const Roles = createContext<readonly string[]>([]);

/** Only to leave out what would be refused. The server decides. */
export function useRole(role: Role): boolean {
  return use(Roles).includes(role);
}

export function useMayOpen(): (view: View) => boolean {
  const roles = use(Roles);
  return (view) => rolesFor(view)?.some((role) => roles.includes(role)) ?? true;
}
