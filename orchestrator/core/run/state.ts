import { IDENTITY_CHANGED, type Service } from '../../../schemas/calls.js';
import type { HostFields } from '../../../schemas/contract.js';
import type { EventData, EventKind, RunEvent } from '../../../schemas/event.js';
import { digestBytes, digestJson } from '../../../schemas/json.js';
import type {
  Attempt,
  CallRecord,
  EvidenceRecord,
  ScoreRecord,
  SealedRecord,
  Stage,
} from '../../../schemas/record.js';
import type { Report } from '../../../schemas/report.js';
import { serviceKey } from '../../../schemas/service.js';
import { Budget } from '../calls/budget.js';
import { Gate } from '../calls/gate.js';
import { Slots } from '../calls/slots.js';
import { Stalls } from '../calls/stalls.js';
import { Throttle } from '../calls/throttle.js';
import type { Sealed } from '../plan/seal.js';
import type { EventWriter, EvidenceStore, History, Runtime } from '../ports.js';
import type { Reuse } from '../reuse.js';
import { Delivery } from './delivery.js';
import { Observer } from './observer.js';
import { Stop } from './status.js';
import { Ledger } from './totals.js';

export interface RunOptions extends HostFields {
  runId: string;
  runtime: Runtime;
  evidence: EvidenceStore;
  /** Cancels the run: calls in flight are aborted, and what was recorded is reported. */
  signal?: AbortSignal;
  eventWriter?: EventWriter;
  /** Ordered and lossy: for progress, not for audit. */
  onEvent?: (event: RunEvent) => unknown;
  /** Default 256. */
  eventBufferCapacity?: number;
  reuse?: Reuse;
  executeOnly?: boolean;

  /** What earlier owners of this run wrote. */
  history?: History;
  /**
   * Leaves the run for another owner once its calls in flight are recorded, or at once if `signal` aborts
   * too.
   */
  suspend?: AbortSignal;
  /** Keeps the idempotency keys of runs with the same id apart. */
  scope?: string;
  /** By `registryId@version`, shared between runs. */
  gates?: Map<string, Gate>;
  /** Throws an `EvalmeshError` unless every service that was called is still the one that was sealed. */
  confirmServices?(): Promise<void>;
  /** Awaited before the event that names the report. */
  storeReport?(report: Report): Promise<void>;
}

export interface Recorded {
  record: CallRecord;
  digest: string;
}

/** What an earlier owner left of a call that has not been scored yet. */
export interface Inherited {
  recorded?: Recorded;
  abandoned: number;
}

interface Lane {
  throttle: Throttle;
  gate: Gate;
  sessions: Slots;
}

/** Everything that one run's trials share. */
export class RunState {
  readonly stop = new Stop();
  readonly ledger: Ledger;
  readonly budget: Budget;
  readonly stalls: Stalls;
  readonly delivery: Delivery;
  readonly observer: Observer | undefined;
  readonly salt: string;
  readonly idempotencyPrefix: string;
  /** By coordinate, then by call id. */
  readonly inherited = new Map<number, Map<string, Inherited>>();
  readonly announced = new Set<EventKind>();
  started: { at: string; ms: number };

  private readonly reporting = new Set<Service>();
  private readonly mayLead: boolean;
  private readonly stages: Record<Stage, Throttle>;
  private readonly lanes = new Map<Service, Lane>();

  constructor(
    readonly sealed: Sealed,
    readonly options: RunOptions,
  ) {
    const { runId, runtime, evidence, eventWriter: writer, onEvent, scope } = options;
    const { policy } = sealed.plan;
    this.started = { at: runtime.timestamp(), ms: runtime.now() };
    this.stalls = new Stalls(runtime);
    this.ledger = new Ledger(sealed);
    this.budget = new Budget(policy.budget, this.stop, () => runtime.now() - this.started.ms);
    this.observer = onEvent && new Observer(onEvent, options.eventBufferCapacity ?? 256);
    this.delivery = new Delivery({
      runId,
      runtime,
      stop: this.stop,
      policy: policy.eventDelivery,
      evidence,
      writer,
      observer: this.observer,
    });
    this.salt = runtime.randomToken();
    this.idempotencyPrefix = `${runId}/${digestJson([scope ?? null, sealed.planDigest]).slice(-12)}`;
    // A policy that may stop the run needs each result before it admits the next call.
    const { onUnreportedProviderCost: _, ...limits } = policy.budget;
    this.mayLead = policy.failure.failureMode === 'continue' && Object.keys(limits).length === 0;
    this.stages = { execution: new Throttle(this.mayLead), evaluation: new Throttle(this.mayLead) };
  }

  /** The service's throttle comes first, so that waiting for a slow service keeps no other one idle. */
  throttles(stage: Stage, service: Service): Throttle[] {
    const capacity = (service.capabilities?.maxInFlight ?? 1) * Math.max(1, service.endpointCount ?? 1);
    return [
      this.lane(service).throttle.setLimit(capacity),
      this.stages[stage].setLimit(this.sealed.plan.policy[stage].maxConcurrency),
    ];
  }

  /** This run's share of a service, and the gate that it shares with other runs. */
  lane(service: Service): Lane {
    let lane = this.lanes.get(service);
    if (!lane) {
      const key = serviceKey(service);
      const twin = [...this.lanes].find(([other]) => serviceKey(other) === key)?.[1];
      lane = twin ?? {
        throttle: new Throttle(this.mayLead),
        gate: this.options.gates?.get(key) ?? new Gate(),
        sessions: new Slots(0),
      };
      this.options.gates?.set(key, lane.gate);
      this.lanes.set(service, lane);
    }
    return lane;
  }

  /** Emits an event that a run has only once, however many owners it has. */
  async announce<Kind extends EventKind>(kind: Kind, data: EventData<Kind>): Promise<void> {
    if (!this.announced.has(kind)) await this.delivery.emit(kind, data);
  }

  settleCall({ record, digest }: Recorded): void {
    this.ledger.addCall(record, digest);
    const { stage, callStatus, attempts } = record;
    if (callStatus === 'completed') return;
    if (callStatus === 'cancelled') this.stop.abort({ status: 'cancelled' });
    else if (attempts.at(-1)?.error?.code === IDENTITY_CHANGED) {
      const message =
        'A service changed its version or its facets during the run, so the results would mix two systems.';
      this.stop.discredit({ code: IDENTITY_CHANGED, stage, message });
    } else if (stage === 'execution') this.applyFailurePolicy(stage);
  }

  /** Stops at the first reply which shows that an executor does not report what is to be scored. */
  checkReported(service: Service, { attemptStatus, usage }: Attempt): void {
    if (attemptStatus !== 'completed' || this.reporting.has(service) || this.options.executeOnly) return;
    const reads = (part: 'providerCost' | 'usage') =>
      this.sealed.scorers.some((scorer) => scorer.reads[part]);
    const tokens = usage?.totalTokens ?? usage?.inputTokens ?? usage?.outputTokens;
    const [code, what] =
      reads('providerCost') && !usage?.providerCost
        ? ['provider-cost-unreported', 'cost']
        : reads('usage') && tokens === undefined
          ? ['usage-unreported', 'token counts']
          : [];
    if (!code) return void this.reporting.add(service);
    const message = `The contract scores the ${what} of calls, and ${serviceKey(service)} answered without any. Have it report that, or remove the assertion or metric.`;
    this.stop.drain({ status: 'failed', error: { code, stage: 'execution', message } });
  }

  settleScore(record: ScoreRecord, digest: string): void {
    this.ledger.addScore(record, digest);
    this.inherited.delete(record.coordinate);
    this.budget.forget(record.coordinate);
    this.applyFailurePolicy('evaluation');
  }

  private applyFailurePolicy(stage: Stage): void {
    const { failure } = this.sealed.plan.policy;
    // Calls that the budget refused did not fail.
    if (failure.failureMode === 'continue' || this.stop.halt?.status === 'budget-exhausted') return;
    const [allowed, rule] =
      failure.failureMode === 'fail-fast' ? [0, 'fail-fast'] : [failure.maxFailures, 'threshold'];
    if (this.ledger.failed[stage] <= allowed) return;
    const code = `${stage === 'evaluation' ? 'evaluation-' : ''}failure-policy-${rule}`;
    this.stop.drain({
      status: 'failed',
      error: { code, stage, message: `More ${stage} calls failed than the policy allows (${allowed}).` },
    });
  }
}

export function sealRecord(record: EvidenceRecord): SealedRecord {
  const text = JSON.stringify(record);
  return { text, digest: digestBytes(text) };
}
