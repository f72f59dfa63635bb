// The variants are the thing under test, so what they are called is no part of how they are measured.

import type { Plan } from '../../../schemas/plan.js';
import { measuresOf } from './metrics.js';

const NAMING = /^(\w*[vV]ariantIds?|analysisId|comparisonId)$/;

/** Gives variants, by position, other ids: also inside the ids that analyses and comparisons get by default. */
export function renameVariants(plan: Plan, nameOf: (position: number) => string | undefined): Plan {
  const names = new Map(plan.variants.map(({ variantId }, at) => [variantId, nameOf(at) ?? variantId]));
  const ids = new Map(names);
  const controlIds = plan.comparisons.map(({ controlVariantId }) => controlVariantId);
  for (const control of controlIds) ids.set(`vs-${control}`, `vs-${names.get(control)}`);
  for (const { metricId } of measuresOf(plan)) {
    for (const [variantId, name] of names) {
      ids.set(`${metricId}:${variantId}`, `${metricId}:${name}`);
      for (const control of controlIds)
        ids.set(`${metricId}:${variantId}-vs-${control}`, `${metricId}:${name}-vs-${names.get(control)}`);
    }
  }
  const { comparisons, analyses, decision, experiment } = plan;
  const renamed = JSON.parse(
    JSON.stringify({ comparisons, analyses, decision, experiment }),
    (key, value) => {
      const own = key.includes('ariant') ? names : ids;
      const rename = (id: string) => own.get(id) ?? id;
      return !NAMING.test(key) ? value : Array.isArray(value) ? value.map(rename) : rename(value);
    },
  );
  const variants = plan.variants.map((variant) => ({ ...variant, variantId: names.get(variant.variantId) }));
  return { ...plan, ...renamed, variants };
}

/** The first of several variants is the control. Another control makes a difference mean something else. */
export const renameTreatments = (plan: Plan, nameOf: (position: number) => string | undefined): Plan =>
  renameVariants(plan, (at) => (at > 0 || plan.variants.length === 1 ? nameOf(at) : undefined));

/** The earlier plan, with its treatments called as they are in the later one. */
export function namedAs(earlier: Plan, { variants }: Plan): Plan {
  const isAlike =
    earlier.variants.length === variants.length &&
    (variants.length === 1 || earlier.variants[0]?.variantId === variants[0]?.variantId);
  return isAlike ? renameTreatments(earlier, (at) => variants[at]?.variantId) : earlier;
}
