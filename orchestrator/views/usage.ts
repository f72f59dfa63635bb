import type { StageUsage } from '../../schemas/report.js';
import { formatCost, formatCount } from './numbers.js';

export interface Total {
  text: string;
  /** Which of the attempts it counts, if not all. */
  basis?: string;
}

/** A sum over some of the attempts is a lower bound. Over none it is not zero, and so is absent. */
export function viewUsage({
  attempts,
  inputTokens,
  outputTokens,
  totalTokens,
  providerCost = {},
}: StageUsage) {
  function total(text: string, reported: number): Total {
    if (reported >= attempts) return { text };
    return {
      text: `at least ${text}`,
      basis: `from ${formatCount(reported)} of ${formatCount(attempts)} attempts`,
    };
  }
  function tokens(...parts: StageUsage['totalTokens'][]): Total | undefined {
    if (!parts.some((part) => part?.reportedAttempts)) return undefined;
    const text = formatCount(sumOf(parts.map((part) => part?.sum)));
    const counts = parts.map((part) => part?.reportedAttempts ?? 0);
    // Where input and output were reported for different attempts, no one count is the basis.
    return new Set(counts).size > 1 ? { text: `at least ${text}` } : total(text, Math.min(...counts));
  }
  const costs = Object.entries(providerCost);
  const cost = costs.map(([currency, { sum }]) => formatCost(sum, currency)).join(' + ');
  const hasFullerTotal = totalTokens && totalTokens.sum >= sumOf([inputTokens?.sum, outputTokens?.sum]);
  return {
    inputTokens: tokens(inputTokens),
    outputTokens: tokens(outputTokens),
    tokens: hasFullerTotal ? tokens(totalTokens) : tokens(inputTokens, outputTokens),
    cost: cost ? total(cost, sumOf(costs.map(([, { reportedAttempts }]) => reportedAttempts))) : undefined,
  };
}

const sumOf = (values: (number | undefined)[]) => values.reduce<number>((sum, value = 0) => sum + value, 0);
