import type { Report } from '../../../schemas/report.js';

/** Without those that a partial run left out. */
export const plannedVariants = ({ variants }: Report): Report['variants'] =>
  variants.filter(({ coverage }) => coverage.planned > 0);

/** The units after which a variant lost a race. Undefined if it did not. */
export function droppedAfter({ bundles }: Report, variantId: string): number | undefined {
  const { droppedAfter: units = {} } = bundles.execution.sequential ?? {};
  return Object.hasOwn(units, variantId) ? units[variantId] : undefined;
}
