import { refuse } from '../../../schemas/errors.js';
import type { EvaluatorSpec } from '../../../schemas/evaluator.js';
import type { Sample } from '../../../schemas/sample.js';
import { passesFilter } from '../plan/cohorts.js';
import { createScorer } from './create-scorer.js';
import { NOT_APPLICABLE } from './criteria/layers.js';
import { observe } from './observation.js';
import { onParsedOutput } from './parse-output.js';
import type { Inspector, Scorer, SealingContext } from './scorer.js';
import { isPairwise } from './scorer.js';
import { withinValueLimit } from './value-limit.js';

/** An evaluator that has yet to see the samples. */
export interface DraftScorer {
  /** Returns the calls that one trial of the sample takes. */
  add(sample: Sample, index: number): number;
  finish(): Scorer;
  /** It makes no call for the first variant. */
  isPairwise: boolean;
}

export function draftScorer(spec: EvaluatorSpec, context: Omit<SealingContext, 'inspect'>): DraftScorer {
  const inspectors: Inspector[] = [];
  const scorer = createScorer(spec, { ...context, inspect: (inspector) => inspectors.push(inspector) });
  const { cohortFilter } = spec;
  const applies = (sample: Sample) => !cohortFilter || passesFilter(sample, cohortFilter);
  let isUsed = false;
  return {
    isPairwise: isPairwise(scorer),
    add(sample, index) {
      if (!applies(sample)) return 0;
      isUsed = true;
      for (const inspector of inspectors) inspector.add(sample, index);
      return scorer.callsFor?.(sample) ?? 0;
    },
    finish() {
      if (!isUsed) refuse([...context.path, 'cohortFilter'], 'leaves no sample to score; widen it');
      for (const inspector of inspectors) inspector.finish?.();
      const ready = withinValueLimit(isParsed(spec) ? onParsedOutput(scorer) : scorer);
      return cohortFilter ? onlyWhere(applies, ready) : ready;
    },
  };
}

function onlyWhere(applies: (sample: Sample) => boolean, scorer: Scorer): Scorer {
  const metricIds = scorer.metrics.map(({ metricId }) => metricId);
  return {
    ...scorer,
    callsFor: (sample) => (applies(sample) ? (scorer.callsFor?.(sample) ?? 0) : 0),
    notApplicable: (sample) => (applies(sample) ? (scorer.notApplicable?.(sample) ?? []) : metricIds),
    score: (trial) =>
      applies(trial.sample)
        ? scorer.score(trial)
        : metricIds.map((metricId) => observe(metricId, NOT_APPLICABLE)),
  };
}

/** A pointer finds nothing in a text, so it can only mean the JSON that the text holds. */
function isParsed(spec: EvaluatorSpec): boolean {
  return Boolean(
    ('parseOutput' in spec && spec.parseOutput) || ('actualPointer' in spec && spec.actualPointer),
  );
}
