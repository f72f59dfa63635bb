import type { Sample } from '../../../schemas/sample.js';
import type { Samples } from '../ports.js';
import { NOT_APPLICABLE } from './criteria/layers.js';
import { observe } from './observation.js';
import type { Scorer } from './scorer.js';
import { eachSample } from './sources.js';

/** A scorer that sees only the samples that are `included`, at sealing too. Its metrics do not apply to the rest. */
export function forSomeSamples(
  included: Uint8Array,
  samples: Samples,
  create: (samples: Samples) => Scorer,
): Scorer {
  const own: Samples = {
    length: samples.length,
    at: (index) => (included[index] ? samples.at(index) : undefined),
  };
  const scorer = create(own);
  const sampleIds = new Set(Array.from(eachSample(own), ([{ sampleId }]) => sampleId));
  const applies = ({ sampleId }: Sample) => sampleIds.has(sampleId);
  const metricIds = scorer.metrics.map(({ metricId }) => metricId);
  const { callsFor, notApplicable } = scorer;
  return {
    ...scorer,
    callsFor: callsFor && ((sample) => (applies(sample) ? callsFor(sample) : 0)),
    notApplicable: (sample) => (applies(sample) ? (notApplicable?.(sample) ?? []) : metricIds),
    score: (trial) =>
      applies(trial.sample)
        ? scorer.score(trial)
        : metricIds.map((metricId) => observe(metricId, NOT_APPLICABLE)),
  };
}
