import type { RunServices } from '../../../registry/directory.js';
import type { ServicesByKind } from '../../../schemas/calls.js';
import type { Contract } from '../../../schemas/contract.js';
import { InputError, refuse } from '../../../schemas/errors.js';
import type { ReuseDepth } from '../../../schemas/event.js';
import type { Plan } from '../../../schemas/plan.js';
import { type ServiceKind, serviceKey } from '../../../schemas/service.js';
import { type Sealed, sealPlan } from '../../core/plan/seal.js';
import type { ResolveService } from '../../core/ports.js';
import { chooseDepth, type Reuse, reuses } from '../../core/reuse.js';
import type { Store } from '../../store/store.js';
import { AccessLedger } from '../access/ledger.js';
import { readWorkspace } from '../access/uploads.js';
import { systemRuntime } from '../runtime/runtime.js';
import { openSamples } from './dataset.js';
import { StoredRun } from './documents.js';
import type { Orchestrator } from './orchestrator.js';

export interface RunRequest {
  contract: Contract;
  reuse?: { runId: string; depth?: ReuseDepth };
  executeOnly?: boolean;
  traceparent?: string;
}

/** A sealed plan with its services and its samples open. */
export interface Prepared {
  sealed: Sealed;
  services: RunServices;
  reuse?: Reuse;
  /**
   * Why a service that the run has to call cannot be found. Only an `accepted` run is sealed in spite of it.
   */
  lacking?: InputError;
  close(): void;
}

/**
 * `accepted` is the plan of a run that already exists, which can be read or cancelled without its services.
 */
export async function prepareRun(
  { store, services: directory }: Orchestrator,
  tenant: string,
  request: RunRequest,
  accepted?: Plan,
): Promise<Prepared> {
  const { executeOnly, traceparent } = request;
  const contract = requireJournal(request.contract);
  const blobs = store.blobs(tenant);
  const [source, services] = await Promise.all([
    request.reuse &&
      StoredRun.open(store, { tenant, runId: request.reuse.runId }).then((run) => run.source()),
    directory.load(tenant, {
      traceparent,
      includeRetired: accepted !== undefined,
      fetchResource: (digest) => readWorkspace(blobs, digest),
    }),
  ]);
  const samples = await openSamples(blobs, contract.dataset);
  const close = () => samples.close?.();
  try {
    const absent = new Map<ServiceKind, InputError>();
    const resolve = orRecorded(services.resolve, accepted ?? source?.plan, absent);
    const sealed = await sealPlan(contract, { samples, resolve, runtime: systemRuntime, executeOnly });
    const reuse = source && { source, depth: chooseDepth(sealed.plan, source, request.reuse?.depth) };
    if (reuse && !accepted) await assertReadable(store, tenant, reuse);
    if (executeOnly && reuses(reuse, 'execution'))
      refuse([], 'there is nothing to execute, since the execution is reused; leave out execute-only');
    const isCalled = (kind: ServiceKind) =>
      kind === 'executor' ? !reuses(reuse, 'execution') : !executeOnly && !reuses(reuse, 'evaluation');
    const lacking = [...absent].find(([kind]) => isCalled(kind))?.[1];
    if (lacking && !accepted) throw lacking;
    return { sealed, services, reuse, lacking, close };
  } catch (error) {
    close();
    throw error;
  }
}

async function assertReadable(store: Store, tenant: string, reuse: Reuse): Promise<void> {
  const { erasedRuns } = await AccessLedger.read(store, tenant);
  const { execution, evaluation } = reuse.source.report.bundles;
  for (const { runId } of reuses(reuse, 'evaluation') ? [execution, evaluation] : [execution]) {
    if (erasedRuns.has(runId))
      refuse(
        [],
        `the gold of run ${runId} has been erased, so it cannot be reused; run afresh`,
        'reuse-invalid',
        'GOLD_ERASED',
      );
  }
}

/** Every service that a plan names. */
export function runtimesOf({ variants, evaluators }: Plan) {
  return [...variants.map(({ runtime }) => runtime), ...evaluators.flatMap(({ runtimes }) => runtimes)];
}

function requireJournal(contract: Contract): Contract {
  const eventDelivery = { writerMode: 'required' as const, ...contract.policy?.eventDelivery };
  if (eventDelivery.writerMode !== 'required') {
    refuse(
      ['policy', 'eventDelivery', 'writerMode'],
      `is "${eventDelivery.writerMode}", but every run here is journalled; remove it, or set it to "required"`,
    );
  }
  return { ...contract, policy: { ...contract.policy, eventDelivery } };
}

/** A reused stage needs no service, so one that is absent stands as the earlier plan recorded it. */
function orRecorded(
  resolve: ResolveService,
  plan: Plan | undefined,
  absent: Map<ServiceKind, InputError>,
): ResolveService {
  const recorded = plan ? runtimesOf(plan) : [];
  return (kind, ref, path) => {
    try {
      return resolve(kind, ref, path);
    } catch (error) {
      const identity = recorded.find(
        ({ serviceKind, descriptor }) => serviceKind === kind && serviceKey(descriptor) === serviceKey(ref),
      );
      if (!identity || !(error instanceof InputError)) throw error;
      absent.set(kind, error);
      return identity.descriptor as ServicesByKind[typeof kind];
    }
  };
}
