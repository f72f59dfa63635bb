import type { SpecOf } from '../../../schemas/evaluator.js';
import { resolvePointer } from '../../../schemas/json.js';
import { LEAVE_OUT, problemOfNames, requireGold } from './gold.js';
import { booleanMetric, type Gap, isGap, observe } from './observation.js';
import type { Scorer, SealingContext, Trial } from './scorer.js';
import { readTrace } from './sources.js';

function isSubsequence(expected: readonly string[], actual: readonly string[]): boolean {
  let found = 0;
  for (const tool of actual) if (tool === expected[found]) found++;
  return found === expected.length;
}

export function createToolTrajectory(spec: SpecOf<'tool-trajectory'>, context: SealingContext): Scorer {
  const { evaluatorId, metricId, tracePointer, expectedToolNamesPointer: pointer, match } = spec;
  const inOrder = match === 'exact-order' || match === 'contains-in-order';
  const allowsOthers = match === 'contains-in-order' || match === 'contains-any-order';
  const toolsIn = requireGold<string[]>(context, {
    evaluatorId,
    pointer,
    field: 'expectedToolNamesPointer',
    problemOf: (gold) =>
      allowsOthers && Array.isArray(gold) && gold.length === 0
        ? `it lists no tool, which every trace would pass under ${match}; add one, or ${LEAVE_OUT}`
        : problemOfNames(gold, 'tool name'),
  });

  function matches({ sample, execution }: Trial): boolean | Gap {
    const trace = readTrace(resolvePointer(execution.trace, tracePointer), 'tool-trajectory-trace-invalid');
    if (isGap(trace)) return trace;
    const expected = toolsIn(sample);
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
