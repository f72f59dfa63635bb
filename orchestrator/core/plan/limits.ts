// Bounds on a plan, far above real ones. Sealing takes a time that grows with the products of these counts.
import { type Path, refuse } from '../../../schemas/errors.js';

const LIMITS = {
  variants: 200,
  evaluators: 200,
  metrics: 2000,
  comparisons: 200,
  'pairs of a treatment and a metric': 10_000,
  analyses: 10_000,
  /** Trials times metrics. A run keeps ten bytes in memory for each. */
  scores: 100_000_000,
};

export function assertAtMost(what: keyof typeof LIMITS, count: number, path: Path, fix = 'split it'): void {
  if (count > LIMITS[what])
    refuse(path, `makes ${count} ${what}, and a run holds at most ${LIMITS[what]}; ${fix}`, 'too-large');
}
