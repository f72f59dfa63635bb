import type { Service } from '../../../schemas/calls.js';
import type { Limits, SealedPolicy } from '../../../schemas/policy.js';
import type { Attempt, Stage } from '../../../schemas/record.js';
import { serviceKey } from '../../../schemas/service.js';
import type { RunLifecycle } from '../run/lifecycle.js';
import { neverStarted } from './gate.js';

interface Scope {
  name: string;
  limits: Limits;
  invocations: number;
  activeMs: number;
  cost: number;
  /** Calls that may have been paid for, and gave no cost. */
  unpriced: number;
}

const openScope = (name: string, limits: Limits | undefined): Scope[] =>
  limits ? [{ name, limits, invocations: 0, activeMs: 0, cost: 0, unpriced: 0 }] : [];

/**
 * Admits calls while every limit has room.
 * Calls in flight finish, so time and cost can overshoot by one window.
 */
export class Budget {
  /** Stages in which a cost limit met a call whose cost is unknown. */
  readonly unverified = new Set<Stage>();
  /** What a lost or failed call with no cost is charged: the limit for one attempt, or else the dearest so far. */
  private boundOfCall: number;
  private readonly shared: Record<Stage, Scope[]>;
  private readonly coordinates = new Map<number, Scope[]>();
  private readonly refusedEarlier = new Set<Stage>();

  constructor(
    private readonly policy: SealedPolicy['budget'],
    private readonly lifecycle: RunLifecycle,
    private readonly elapsedMs: () => number,
  ) {
    this.boundOfCall = policy.attempt?.maxProviderCost?.amount ?? 0;
    const run = openScope('run', policy.run);
    this.shared = {
      execution: [...run, ...openScope('execution', policy.execution)],
      evaluation: [...run, ...openScope('evaluation', policy.evaluation)],
    };
  }

  /** Admits the first attempts of a paired block whole, or not at all. */
  admitBlock(calls: number): boolean {
    if (this.lifecycle.ending || !this.hasRoom('execution', calls)) return false;
    for (const scope of this.shared.execution) scope.invocations += calls;
    return true;
  }

  /** Admits a retry or an evaluator's call. One trial's own limit ends only that trial. */
  admitCall(stage: Stage, coordinate: number): boolean {
    if (
      this.ownScope(coordinate).some((scope) => exhausted(scope, 1, this.boundOfCall)) ||
      !this.hasRoom(stage, 1)
    )
      return false;
    this.count(stage, coordinate);
    return true;
  }

  /** `inBlock` marks a call that `admitBlock` has already counted. */
  count(stage: Stage, coordinate: number, inBlock = false): void {
    for (const scope of inBlock ? this.ownScope(coordinate) : this.scopes(stage, coordinate))
      scope.invocations++;
  }

  refund(stage: Stage, coordinate: number): void {
    for (const scope of this.scopes(stage, coordinate)) scope.invocations--;
  }

  /** `attempt` is absent for a call that went out and was never heard of again. */
  spend(stage: Stage, coordinate: number, attempt?: Attempt, service?: Service): void {
    const scopes = this.scopes(stage, coordinate);
    const perAttempt = this.policy.attempt?.maxProviderCost;
    const limit = perAttempt ?? scopes.find(({ limits }) => limits.maxProviderCost)?.limits.maxProviderCost;
    const reported = attempt?.usage?.providerCost;
    const cost = reported && reported.currency === limit?.currency ? reported.amount : undefined;
    for (const scope of scopes) {
      scope.activeMs += attempt?.durationMs ?? 0;
      scope.cost += cost ?? 0;
    }
    if (!limit) return;
    if (cost !== undefined) {
      this.boundOfCall = Math.max(this.boundOfCall, cost);
      if (perAttempt && cost > perAttempt.amount)
        this.lifecycle.end('draining', {
          status: 'budget-exhausted',
          code: 'attempt-provider-cost-budget-exhausted',
        });
    } else if (attempt?.attemptStatus !== 'completed') {
      if (!neverStarted(attempt?.error)) for (const scope of scopes) scope.unpriced++;
    } else if (this.policy.onUnreportedProviderCost === 'fail-run') {
      const message = `A cost limit applies, and ${service ? serviceKey(service) : 'a service'} answered with no cost in ${limit.currency}. Have it report one, even 0, or limit maxInvocations instead.`;
      this.lifecycle.end('draining', {
        status: 'failed',
        error: { code: 'provider-cost-unreported', stage, message },
      });
    } else {
      this.unverified.add(stage);
    }
  }

  /** A refusal has no event, so a new owner learns of it from the record that it left. */
  recallRefusal(stage: Stage, coordinate: number): void {
    if (this.ownScope(coordinate).some((scope) => exhausted(scope, 1, this.boundOfCall))) return;
    this.refusedEarlier.add(stage);
    this.repeatRefusals();
  }

  /** Due again after the last call, since the room may have gone to calls that were admitted and not begun. */
  repeatRefusals(): void {
    for (const stage of this.refusedEarlier) this.hasRoom(stage, 1);
  }

  forget(coordinate: number): void {
    this.coordinates.delete(coordinate);
  }

  remainingMs(): number {
    const limitMs = this.policy.run?.maxWallClockMs;
    return limitMs === undefined ? Infinity : Math.max(0, limitMs - this.elapsedMs());
  }

  /** Asked again as each call goes out, since it may have waited after it was admitted. */
  hasTime(): boolean {
    if (this.remainingMs() > 0) return true;
    this.lifecycle.end('draining', { status: 'budget-exhausted', code: 'run-wall-clock-budget-exhausted' });
    return false;
  }

  private hasRoom(stage: Stage, calls: number): boolean {
    if (!this.hasTime()) return false;
    let code: string | undefined;
    for (const scope of this.shared[stage]) code ??= exhausted(scope, calls, this.boundOfCall);
    if (code)
      this.lifecycle.end('draining', { status: 'budget-exhausted', code: `${code}-budget-exhausted` });
    return !code;
  }

  private scopes(stage: Stage, coordinate: number): Scope[] {
    return this.policy.coordinate
      ? [...this.shared[stage], ...this.ownScope(coordinate)]
      : this.shared[stage];
  }

  private ownScope(coordinate: number): Scope[] {
    const scopes = this.coordinates.get(coordinate) ?? openScope('coordinate', this.policy.coordinate);
    if (scopes.length > 0) this.coordinates.set(coordinate, scopes);
    return scopes;
  }
}

function exhausted(scope: Scope, calls: number, boundOfCall: number): string | undefined {
  const { name, limits, invocations, activeMs, cost, unpriced } = scope;
  if (invocations + calls > (limits.maxInvocations ?? Infinity)) return `${name}-invocation`;
  if (activeMs >= (limits.maxActiveDurationMs ?? Infinity)) return `${name}-active-duration`;
  if (cost + unpriced * boundOfCall >= (limits.maxProviderCost?.amount ?? Infinity))
    return `${name}-provider-cost`;
  return undefined;
}
