import type { SpecOf } from '../../../schemas/evaluator.js';
import { resolvePointer } from '../../../schemas/json.js';
import { booleanMetric, type Gap, invalid, isGap, observe, UNAVAILABLE } from './observation.js';
import type { Scorer, SealingContext, Trial } from './scorer.js';
import { readTrace, requireSomewhere } from './sources.js';

function isSubsequence(expected: readonly string[], actual: readonly string[]): boolean {
  let found = 0;
  for (const tool of actual) if (tool === expected[found]) found++;
  return found === expected.length;
}

export function createToolTrajectory(
  spec: SpecOf<'tool-trajectory'>,
  { samples, path }: SealingContext,
): Scorer {
  const { metricId, tracePointer, expectedToolNamesPointer: pointer, match } = spec;
  requireSomewhere(samples, { sourceKind: 'expected', pointer }, [...path, 'expectedToolNamesPointer']);
  const inOrder = match === 'exact-order' || match === 'contains-in-order';
  const allowsOthers = match === 'contains-in-order' || match === 'contains-any-order';

  function matches({ sample, execution }: Trial): boolean | Gap {
    const trace = readTrace(resolvePointer(execution.trace, tracePointer), 'tool-trajectory-trace-invalid');
    if (isGap(trace)) return trace;
    const expected = resolvePointer(sample.expected, pointer);
    if (expected === undefined) return UNAVAILABLE;
    if (
      !Array.isArray(expected) ||
      !expected.every((name) => typeof name === 'string') ||
      expected.includes('')
    )
      return invalid('tool-trajectory-expected-invalid');
    if (allowsOthers && expected.length === 0) return invalid('tool-trajectory-expected-empty');
    const actual = trace.toolCalls.map(({ tool }) => tool);
    if (!allowsOthers && actual.length !== expected.length) return false;
    return inOrder ? isSubsequence(expected, actual) : isSubsequence(expected.toSorted(), actual.sort());
  }

  return {
    spec,
    metrics: [booleanMetric(metricId)],
    reads: { output: false, trace: true },
    score: (trial) => [observe(metricId, matches(trial))],
  };
}
