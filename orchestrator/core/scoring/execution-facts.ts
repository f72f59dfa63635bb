import type { JsonObject } from '../../../schemas/json.js';
import type { Attempt, CallRecord } from '../../../schemas/record.js';

/** Without the noise of binary fractions, so that 0.1 and 0.2 stay within a limit of 0.3. */
function total(values: readonly number[]): number {
  const sum = values.reduce((a, b) => a + b, 0);
  return values.length > 1 ? Number(sum.toPrecision(15)) : sum;
}

/** Attempts and the pauses between them, without any wait for a slot. */
export function wallClockMs({ attempts }: CallRecord): number {
  return total(attempts.map(({ durationMs, backoffMs = 0 }) => durationMs + backoffMs));
}

export type Cost =
  | { reportingStatus: 'reported'; amount: number; currency: string }
  | { reportingStatus: 'unreported' | 'partial' | 'mixed-currency' };

export function providerCost({ attempts }: CallRecord): Cost {
  const costs = attempts.flatMap(({ usage }) => usage?.providerCost ?? []);
  const currency = costs[0]?.currency;
  if (currency === undefined) return { reportingStatus: 'unreported' };
  if (costs.some((cost) => cost.currency !== currency)) return { reportingStatus: 'mixed-currency' };
  if (costs.length < attempts.length) return { reportingStatus: 'partial' };
  return { reportingStatus: 'reported', amount: total(costs.map(({ amount }) => amount)), currency };
}

/** A partial sum is not under `value`, where a binding would take it for the whole. */
function quantity(attempts: readonly Attempt[], read: (attempt: Attempt) => number | undefined): JsonObject {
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
      durationMs,
      ...(error && { errorCode: error.code }),
    })),
    timing: {
      activeDurationMs: quantity(attempts, ({ durationMs }) => durationMs),
      wallClockDurationMs: { reportingStatus: 'reported', value: wallClockMs(execution) },
    },
    usage: {
      inputTokens: quantity(attempts, ({ usage }) => usage?.inputTokens),
      outputTokens: quantity(attempts, ({ usage }) => usage?.outputTokens),
      totalTokens: quantity(attempts, ({ usage }) => usage?.totalTokens),
      providerCost: 'amount' in cost ? { ...cost, byCurrency: { [cost.currency]: cost.amount } } : cost,
    },
  };
}
