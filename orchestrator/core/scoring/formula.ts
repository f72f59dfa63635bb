import { refuse } from '../../../schemas/errors.js';
import type { SpecOf } from '../../../schemas/evaluator.js';
import type { Json, JsonObject } from '../../../schemas/json.js';
import { scoreLacking } from './lacking-field.js';
import { type Gap, invalid, missing, observe } from './observation.js';
import { sameAnswer } from './same-answer.js';
import type { Scorer, SealingContext } from './scorer.js';
import { bind, readsOf, requireSomewhere } from './sources.js';
import { weightedMean } from './weights.js';

interface Calculator {
  names: string[];
  calculate(values: JsonObject): number | Gap;
}

const isNumber = (value: Json | undefined) => typeof value === 'number';

function arithmetic(names: string[], calculate: (...numbers: number[]) => number | Gap): Calculator {
  return {
    names,
    calculate(values) {
      const other = names.find((name) => !isNumber(values[name]));
      return other
        ? invalid(`formula-${other}-not-numeric`)
        : calculate(...names.map((name) => Number(values[name])));
    },
  };
}

const CALCULATORS: Record<SpecOf<'formula'>['calculatorId'], Calculator> = {
  ratio: arithmetic(['numerator', 'denominator'], (numerator, denominator) =>
    denominator === 0 ? invalid('formula-ratio-denominator-zero') : numerator / denominator,
  ),
  duration: arithmetic(['startMs', 'endMs'], (start, end) =>
    end < start ? invalid('formula-duration-reversed') : end - start,
  ),
  percentage: arithmetic(['value'], (value) => value * 100),
  ranking: {
    names: ['target', 'candidates'],
    calculate({ target = null, candidates }) {
      if (!Array.isArray(candidates)) return invalid('formula-candidates-not-a-list');
      const index = candidates.findIndex((candidate) => sameAnswer(candidate, target));
      return index < 0 ? missing('formula-ranking-target-not-ranked') : index + 1;
    },
  },
  mean: {
    names: ['values'],
    calculate({ values }) {
      if (!Array.isArray(values)) return invalid('formula-values-not-a-list');
      if (!values.every(isNumber)) return invalid('formula-values-not-numeric');
      if (values.length === 0) return missing('formula-values-empty');
      return weightedMean(values.map((value) => ({ value, weight: 1 })));
    },
  },
};

export function createFormula(spec: SpecOf<'formula'>, context: SealingContext): Scorer {
  const { path } = context;
  const { calculatorId, metric } = spec;
  const { names, calculate } = CALCULATORS[calculatorId];
  if (metric.valueType !== 'numeric')
    refuse([...path, 'metric', 'valueType'], 'a formula gives a number; use "numeric"');
  const bindings = Object.entries(spec.bindings).map(([bindingId, source]) => ({ bindingId, ...source }));
  if (bindings.length !== names.length || !bindings.every(({ bindingId }) => names.includes(bindingId)))
    refuse([...path, 'bindings'], `${calculatorId} takes exactly these bindings: ${names.join(', ')}`);
  for (const binding of bindings) {
    const place = [...path, 'bindings', binding.bindingId];
    requireSomewhere(context, binding, place);
    if (binding.sourceKind === 'execution-facts' && binding.pointer === '/usage/providerCost/amount')
      refuse(place, 'would mix currencies; name one, as in /usage/providerCost/byCurrency/USD');
  }
  return {
    spec,
    metrics: [metric],
    reads: readsOf(bindings),
    score(trial) {
      const values = bind(trial, bindings);
      return [values ? observe(metric.metricId, calculate(values)) : scoreLacking(trial, bindings, metric)];
    },
  };
}
