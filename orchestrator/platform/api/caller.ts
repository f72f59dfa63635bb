import { createContextKey, type HandlerContext } from '@connectrpc/connect';
import { ROLES, type Role } from '../../../schemas/access-event.js';
import { EvalmeshError } from '../../../schemas/errors.js';
import type { Principal } from '../access/keys.js';

/** Whoever can open a data directory has every role in it. */
export const LOCAL_PRINCIPAL: Principal = { tenant: 'default', actor: 'local', roles: ROLES };

export const principalKey = createContextKey<Principal | undefined>(undefined);

/** The caller, who must have one of the roles. Every handler starts with this. */
export function authorize({ values, requestHeader }: HandlerContext, ...anyOf: Role[]): Principal {
  const principal = values.get(principalKey) ?? unauthenticated(requestHeader);
  if (!anyOf.some((role) => principal.roles.includes(role))) {
    throw new EvalmeshError('PERMISSION_DENIED', `this needs a key with the role ${anyOf.join(' or ')}`);
  }
  return principal;
}

/** A wrong key and a tenant that does not exist get the same answer. */
export function unauthenticated(headers: Headers): never {
  throw new EvalmeshError(
    'UNAUTHENTICATED',
    headers.has('authorization')
      ? 'the API key is wrong; check it, or ask an administrator for one'
      : 'send an API key as "Authorization: Bearer KEY"',
  );
}
