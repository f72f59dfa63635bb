/** Trials may always run this far ahead of those counted, so that the window stays full. */
const LEAST_LEAD = { trials: 48, units: 32 };

/** How many units past those counted a run that may stop early calls, while so many variants are still called. */
export function leadOf(countedUnits: number, variantCount: number): number {
  return Math.max(Math.min(LEAST_LEAD.units, Math.ceil(LEAST_LEAD.trials / variantCount)), countedUnits / 8);
}
