// A service whose calls are all recorded does not have to be running.

import type { Service, ServicesByKind } from '../../../schemas/calls.js';
import type { Plan } from '../../../schemas/plan.js';
import type { Descriptor, ServiceKind, ServiceRef } from '../../../schemas/service.js';
import { serviceKey } from '../../../schemas/service.js';
import { runtimesOf } from '../plan/open.js';

const absent = new WeakSet<object>();

/** The service as the first of these plans that has it describes it. */
export function describedIn(
  plans: readonly Plan[],
  kind: ServiceKind,
  ref: ServiceRef,
): Descriptor | undefined {
  return plans
    .flatMap(runtimesOf)
    .find(({ serviceKind, descriptor }) => serviceKind === kind && serviceKey(descriptor) === serviceKey(ref))
    ?.descriptor;
}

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
