import type { ExecutionBundle } from '../../../schemas/report.js';
import type { Sealed } from '../plan/seal.js';
import { isSequential } from '../plan/stages.js';
import type { Columns } from './readings.js';

export interface Measured {
  sealed: Sealed;
  columns: Columns;
  /** The units that count, in the order in which they count. */
  units: Uint32Array;
  /** The data chose, or could have chosen, when to stop. */
  anytime: boolean;
}

export function measured(
  sealed: Sealed,
  columns: Columns,
  { sequential }: Pick<ExecutionBundle, 'sequential'>,
): Measured {
  const anytime = sequential !== undefined || isSequential(sealed.plan);
  return {
    sealed,
    columns,
    anytime,
    units: sealed.design.unitOrder(anytime).subarray(0, sequential?.countedUnits),
  };
}
