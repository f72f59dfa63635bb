import { type Path, refuse } from '../../../schemas/errors.js';
import { type Json, type JsonObject, resolvePointer } from '../../../schemas/json.js';
import type { Binding } from '../../../schemas/service.js';
import { Trace } from '../../../schemas/trace.js';
import { createValidator } from '../../../schemas/validate.js';
import { executionFacts } from './execution-facts.js';
import { type Gap, invalid, UNAVAILABLE } from './observation.js';
import type { Scorer, SealingContext, Trial } from './scorer.js';

export type Source = Omit<Binding, 'bindingId'>;

const SAMPLE_FIELDS: Partial<Record<Source['sourceKind'], 'input' | 'expected' | 'evaluationContext'>> = {
  input: 'input',
  expected: 'expected',
  'evaluation-context': 'evaluationContext',
};

export const isOfExecution = ({ sourceKind }: Source): boolean => !SAMPLE_FIELDS[sourceKind];

export function select({ sample, execution }: Trial, { sourceKind, pointer }: Source): Json | undefined {
  if (sourceKind === 'output' || sourceKind === 'trace')
    return resolvePointer(execution[sourceKind], pointer);
  const field = SAMPLE_FIELDS[sourceKind];
  return resolvePointer(field ? sample[field] : executionFacts(execution), pointer);
}

/** Every binding's value, or `undefined` if one does not resolve. */
export function bind(trial: Trial, bindings: readonly Binding[]): JsonObject | undefined {
  const entries: [string, Json][] = [];
  for (const binding of bindings) {
    const value = select(trial, binding);
    if (value === undefined) return undefined;
    entries.push([binding.bindingId, value]);
  }
  return Object.fromEntries(entries);
}

export function readsOf(sources: readonly Source[]): Scorer['reads'] {
  const reads = (kind: string) => sources.some(({ sourceKind }) => sourceKind === kind);
  const uses = (pattern: RegExp) =>
    sources.some(({ sourceKind, pointer }) => sourceKind === 'execution-facts' && pattern.test(pointer));
  return {
    output: reads('output'),
    trace: reads('trace'),
    providerCost: uses(/^\/usage\/providerCost\/(amount|byCurrency)/),
    latency: uses(/^\/timing|durationMs$/),
    usage: uses(/^\/usage\/\w+Tokens\/value$/),
  };
}

/** A pointer that fits no sample is a mistake, better found before the calls are paid for. */
export function requireSomewhere(
  { inspect }: SealingContext,
  { sourceKind, pointer }: Source,
  path: Path,
): void {
  const field = SAMPLE_FIELDS[sourceKind];
  if (!field) return;
  let isFound = false;
  inspect({
    add(sample) {
      isFound ||= resolvePointer(sample[field], pointer) !== undefined;
    },
    finish() {
      if (!isFound)
        refuse(
          path,
          `reads "${field}${pointer}", which no sample has; add it to the samples, or read something else`,
        );
    },
  });
}

export function requireDistinct(ids: readonly string[], path: Path, field: string): void {
  const seen = new Set<string>();
  for (const [index, id] of ids.entries()) {
    if (seen.has(id)) refuse([...path, index, field], `"${id}" is used twice; rename one`, 'duplicate-id');
    seen.add(id);
  }
}

const traces = createValidator(Trace);

export function readTrace(value: Json | undefined, reasonCode = 'trace-invalid'): Trace | Gap {
  if (value === undefined) return UNAVAILABLE;
  const trace: unknown = value;
  return traces.is(trace) && listsEveryTool(trace) ? trace : invalid(reasonCode);
}

/** Evaluators read only the trace's own list, so a tool that only a turn shows would pass for uncalled. */
function listsEveryTool({ turns, toolCalls }: Trace): boolean {
  const listed = new Set(toolCalls.map(({ tool }) => tool));
  return turns.every((turn) => (turn.toolCalls ?? []).every(({ tool }) => listed.has(tool)));
}
