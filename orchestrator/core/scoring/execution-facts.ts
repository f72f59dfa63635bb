import type { JsonObject } from '../../../schemas/json.js';
import type { Attempt, CallRecord } from '../../../schemas/record.js';
import { type Gap, missing } from './observation.js';

/** Without the noise of binary fractions, so that 0.1 and 0.2 stay within a limit of 0.3. */
function total(values: readonly number[]): number {
  const sum = values.reduce((a, b) => a + b, 0);
  return values.length > 1 ? Number(sum.toPrecision(15)) : sum;
}

const withPause = ({ durationMs, backoffMs = 0 }: Attempt) =>
  durationMs === undefined ? undefined : durationMs + backoffMs;

/**
 * The least and the most that the attempts and the pauses between them took. The two differ only where a
 * stall of ours hid when the service began or ended.
 */
export function latencyOf({ attempts }: CallRecord): [least: number, most: number] | Gap {
  const least = reportedTotal(attempts, withPause);
  if (least === undefined) return missing('latency-unavailable');
  return [least, least + total(attempts.map(({ stalledMs = 0 }) => stalledMs))];
}

type Cost =
  | { reportingStatus: 'reported'; amount: number; currency: string }
  | { reportingStatus: 'unreported' | 'partial' | 'mixed-currency' };

function providerCost({ attempts }: CallRecord): Cost {
  const costs = attempts.flatMap(({ usage }) => usage?.providerCost ?? []);
  const currency = costs[0]?.currency;
  if (currency === undefined) return { reportingStatus: 'unreported' };
  if (costs.some((cost) => cost.currency !== currency)) return { reportingStatus: 'mixed-currency' };
  if (costs.length < attempts.length) return { reportingStatus: 'partial' };
  return { reportingStatus: 'reported', amount: total(costs.map(({ amount }) => amount)), currency };
}

export function costInDollars(execution: CallRecord): number | Gap {
  const cost = providerCost(execution);
  if (cost.reportingStatus !== 'reported') return missing('provider-cost-unavailable');
  return cost.currency === 'USD' ? cost.amount : missing('provider-cost-currency-unsupported');
}

type Read = (attempt: Attempt) => number | undefined;

/** Undefined unless every attempt has a value. */
export function reportedTotal(attempts: readonly Attempt[], read: Read): number | undefined {
  const values = attempts.flatMap((attempt) => read(attempt) ?? []);
  return values.length === attempts.length ? total(values) : undefined;
}

/** A partial sum is not under `value`, where a binding would take it for the whole. */
function quantity(attempts: readonly Attempt[], read: Read): JsonObject {
  const values = attempts.flatMap((attempt) => read(attempt) ?? []);
  if (values.length === attempts.length) return { reportingStatus: 'reported', value: total(values) };
  if (values.length === 0) return { reportingStatus: 'unreported' };
  return { reportingStatus: 'partial', partialValue: total(values), reportedAttemptCount: values.length };
}

/** What an execution took, summed over its attempts. Failed executions have facts too. */
export function executionFacts(execution: CallRecord): JsonObject {
  const { attempts } = execution;
  const cost = providerCost(execution);
  return {
    schemaVersion: 'evalmesh.execution-facts/v1',
    coordinate: { trialIndex: execution.trialIndex },
    terminal: { executionStatus: execution.callStatus },
    attemptCount: attempts.length,
    retryCount: attempts.length - 1,
    attempts: attempts.map(({ attemptNumber, attemptStatus, durationMs, error }) => ({
      attemptNumber,
      attemptStatus,
      ...(durationMs !== undefined && { durationMs }),
      ...(error && { errorCode: error.code }),
    })),
    timing: {
      activeDurationMs: quantity(attempts, ({ durationMs, stalledMs }) =>
        stalledMs ? undefined : durationMs,
      ),
      wallClockDurationMs: quantity(attempts, (attempt) =>
        attempt.stalledMs ? undefined : withPause(attempt),
      ),
    },
    usage: {
      inputTokens: quantity(attempts, ({ usage }) => usage?.inputTokens),
      outputTokens: quantity(attempts, ({ usage }) => usage?.outputTokens),
      totalTokens: quantity(attempts, ({ usage }) => usage?.totalTokens),
      providerCost: 'amount' in cost ? { ...cost, byCurrency: { [cost.currency]: cost.amount } } : cost,
    },
  };
}
