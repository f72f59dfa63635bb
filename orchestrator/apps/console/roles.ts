import { createContext, use } from 'react';

export const Roles = createContext<readonly string[]>([]);

/** Only to leave out what would be refused. The server decides. */
export function useRole(role: 'viewer' | 'dispatcher' | 'auditor' | 'gold'): boolean {
  return use(Roles).includes(role);
}
