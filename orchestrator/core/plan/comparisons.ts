import type { Contract } from '../../../schemas/contract.js';
import { type Path, refuse } from '../../../schemas/errors.js';
import type { Comparison } from '../../../schemas/experiment.js';
import type { SealedMetric } from '../../../schemas/metric.js';
import { decidingAnalysisId } from '../analysis/standing.js';
import { assertKnown, assertUnique, must } from './checks.js';
import { assertAtMost } from './limits.js';

export interface Declared {
  variantIds: string[];
  metrics: SealedMetric[];
  cohortIds: string[];
}

export function sealComparisons(
  { comparisons: declared, decision }: Contract,
  { variantIds, metrics }: Declared,
): Comparison[] {
  const metricIds = metrics.map(({ metricId }) => metricId);
  if (!declared) {
    const [first = '', ...others] = variantIds;
    if (others.length === 0 || metricIds.length === 0) return [];
    const against = (controlVariantId: string, treatmentVariantIds: string[]) => ({
      comparisonId: `vs-${controlVariantId}`.slice(0, 256),
      controlVariantId,
      treatmentVariantIds,
      metricIds,
    });
    // A decision can name any two variants, without their comparison being declared.
    const named = decidingAnalysisId(decision) ?? '';
    const extra = others
      .filter((control) => named.endsWith(`-vs-${control}`))
      .flatMap((control) =>
        variantIds
          .filter((own) => own !== control && named.endsWith(`:${own}-vs-${control}`))
          .map((own) => against(control, [own])),
      );
    return [against(first, others), ...extra.slice(0, 1)];
  }
  assertAtMost(
    'pairs of a treatment and a metric',
    countPairs(declared, () => true),
    ['comparisons'],
  );
  assertUnique(
    declared.map(({ comparisonId }) => comparisonId),
    (index) => ['comparisons', index, 'comparisonId'],
  );
  for (const [index, comparison] of declared.entries()) {
    const path = ['comparisons', index];
    assertKnown(comparison.controlVariantId, variantIds, 'variant', [...path, 'controlVariantId']);
    for (const [at, variantId] of comparison.treatmentVariantIds.entries()) {
      assertKnown(variantId, variantIds, 'variant', [...path, 'treatmentVariantIds', at]);
      if (variantId === comparison.controlVariantId)
        refuse([...path, 'treatmentVariantIds', at], 'is the control too; remove it');
    }
    for (const [at, metricId] of comparison.metricIds.entries())
      assertKnown(metricId, metricIds, 'metric', [...path, 'metricIds', at]);
  }
  return declared;
}

export function countPairs(comparisons: Comparison[], isCounted: (metricId: string) => boolean): number {
  return comparisons.reduce(
    (sum, { treatmentVariantIds, metricIds }) =>
      sum + treatmentVariantIds.length * metricIds.filter(isCounted).length,
    0,
  );
}

/** The comparison that an analysis names, or else the only one that has its treatment. */
export function comparisonOf(
  member: { comparisonId?: string; treatmentVariantId: string; metricId?: string },
  comparisons: Comparison[],
  path: Path,
): string {
  const { comparisonId, treatmentVariantId, metricId } = member;
  if (comparisonId !== undefined)
    assertKnown(
      comparisonId,
      comparisons.map((known) => known.comparisonId),
      'comparison',
      [...path, 'comparisonId'],
    );
  const named = comparisons.filter((known) => known.comparisonId === (comparisonId ?? known.comparisonId));
  assertKnown(
    treatmentVariantId,
    named.flatMap((known) => known.treatmentVariantIds),
    'treatment',
    [...path, 'treatmentVariantId'],
  );
  const [comparison, rival] = named.filter((known) => known.treatmentVariantIds.includes(treatmentVariantId));
  if (rival) refuse(path, `could belong to several comparisons; add "comparisonId"`);
  if (metricId !== undefined)
    assertKnown(metricId, must(comparison).metricIds, 'compared metric', [...path, 'metricId']);
  return must(comparison).comparisonId;
}
