import { createContextKey, type HandlerContext } from '@connectrpc/connect';
import { ROLES, type Role } from '../../schemas/access-event.js';
import { EvalmeshError } from '../../schemas/errors.js';
import type { Principal } from '../access/keys.js';

/** Whoever can open a data directory has every role in it. */
export const LOCAL_PRINCIPAL: Principal = { tenant: 'default', actor: 'local', roles: ROLES };

export const principalKey = createContextKey<Principal | undefined>(undefined);

/** The caller, who must have one of the roles. Every handler starts with this. */
export function authorize({ values }: HandlerContext, ...anyOf: Role[]): Principal {
  const principal = values.get(principalKey);
  if (!principal)
    throw new EvalmeshError('UNAUTHENTICATED', 'send an API key as "Authorization: Bearer KEY"');
  if (!anyOf.some((role) => principal.roles.includes(role))) {
    throw new EvalmeshError('PERMISSION_DENIED', `this needs a key with the role ${anyOf.join(' or ')}`);
  }
  return principal;
}
