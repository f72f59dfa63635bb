import { digestJson, hash } from '../../../schemas/json.js';
import { behaviourOf } from '../calls/keys.js';
import { must } from '../plan/checks.js';
import { shorten } from '../plan/sample-names.js';
import type { Sealed } from '../plan/seal.js';
import { type Runtime, SAMPLES_PER_TURN } from '../ports.js';

/**
 * The units that people label: the first by a hash of their names, so that a higher count keeps those of a
 * lower one. Nothing that a variant or a judge answers has a part in it.
 */
export async function drawUnits(sealed: Sealed, runtime: Runtime): Promise<number[]> {
  const { plan, design, samples, names, scorers } = sealed;
  const { metricId, count } = must(plan.labels);
  const at = scorers.findIndex(({ metrics }) => metrics.some((metric) => metric.metricId === metricId));
  const { spec, runtimes } = must(plan.evaluators[at]);
  // A judge that was tuned on its disagreements would look too good on the same units, so it gets a new draw.
  const seed = digestJson([
    plan.experiment.seed,
    spec,
    runtimes.map(({ descriptor }) => behaviourOf(descriptor)),
  ]);

  const lots = new Map<number, number>();
  for (const [index, unit] of design.shape.units.entries()) {
    if (index % SAMPLES_PER_TURN === 0) await runtime.pause();
    if (lots.has(unit) || !design.isPlanned(index)) continue;
    const sample = must(samples.at(index));
    if (scorers[at]?.notApplicable?.(sample).includes(metricId)) continue;
    lots.set(unit, shorten(hash('sha256', `${seed}/${names.of(sample, index).name}`, 'hex')));
  }
  return [...lots]
    .sort(([, a], [, b]) => a - b)
    .slice(0, count)
    .map(([unit]) => unit);
}
