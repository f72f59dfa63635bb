import { type Address, parseAddress } from '../../registry/address.js';
import type { Served } from '../../registry/entry.js';
import { refuse } from '../../schemas/errors.js';
import { serviceKey } from '../../schemas/service.js';
import type { CallError, CallErrorCode } from './call-error.js';
import { Connection } from './connection.js';

export interface Described extends Served {
  protocol: Connection['protocol'];
}

const KINDS = ['executor', 'evaluator', 'judge'] as const;

const FIXES: Partial<Record<CallErrorCode, string>> = {
  unavailable: 'start the service, or check the URL',
  unimplemented:
    'it must answer POST /evalmesh.v1.ExecutorService/Describe, or the same of another kind. To test a plain HTTP endpoint, list it as "service: http" in a services file',
  unauthenticated: 'check the secrets given for it',
  'invalid-reply': 'correct its reply to Describe',
};

/** Everything that an address serves. Refuses one where nothing answers as a service. */
export async function describe(given: string | Address): Promise<Described[]> {
  const address = parseAddress(given);
  const found: Described[] = [];
  const errors: CallError[] = [];
  // One at a time, for servers that take a single connection.
  for (const kind of KINDS) {
    try {
      const connection = await Connection.open(address, kind);
      connection.close();
      found.push({ kind, descriptor: connection.descriptor, protocol: connection.protocol });
    } catch (error) {
      errors.push(error as CallError);
      if (errors.at(-1)?.code === 'timeout') break;
    }
  }
  // A small server may do anything on a path that it does not know, so the other kinds' errors are no fault.
  const fault = found.length ? undefined : (errors.find(({ code }) => code !== 'unimplemented') ?? errors[0]);
  if (fault) {
    const fix = FIXES[fault.code] ?? 'check the URL and the service';
    refuse([], `${address.url}: ${fault.message}; ${fix}`, 'service-not-described');
  }
  return found.filter((service) => !isEcho(service, found));
}

/** A server that routes on the last word of the path gives every kind the same description. */
function isEcho({ kind, descriptor }: Described, all: readonly Described[]): boolean {
  return all.some(
    (other) =>
      other.kind !== kind &&
      serviceKey(other.descriptor) === serviceKey(descriptor) &&
      descriptor.registryId.startsWith(`${other.kind}:`),
  );
}
