// A service whose calls are all recorded does not have to be running.

import type { Service, ServicesByKind } from '../../../schemas/calls.js';
import type { Descriptor, ServiceKind } from '../../../schemas/service.js';

const absent = new WeakSet<object>();

/** Stands in for it when a plan is sealed. A run that would call it is refused first. */
export function absentService<Kind extends ServiceKind>(
  _kind: Kind,
  descriptor: Descriptor,
): ServicesByKind[Kind] {
  const fail = () => ({ failure: { code: 'service-absent' } });
  const service = { ...descriptor, execute: fail, openSession: fail, evaluate: fail, invoke: fail };
  absent.add(service);
  return service;
}

export const isAbsent = (service: Service): boolean => absent.has(service);
