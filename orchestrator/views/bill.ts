import type { CallCounts } from '../../proto/gen/evalmesh/v1/run_service_pb.js';
import { formatCost } from './numbers.js';

export function listSome(names: readonly string[], most: number): string {
  return names.slice(0, most).join(', ') + (names.length > most ? `, and ${names.length - most} more` : '');
}

/** A part whose price no recorded call shows is named, and never counted as free. */
export function explainBill(calls: readonly CallCounts[]): string[] {
  const toMake = calls.filter(({ made }) => made > 0);
  const unknown = toMake
    .filter(({ costUsd }) => costUsd === undefined)
    .map(({ variantId = 'the scoring' }) => variantId);
  if (toMake.length === 0) return ['nothing, since no call is made'];
  if (unknown.length === toMake.length) return ['unknown, since no recorded call like these has a cost'];
  const known = formatCost(
    toMake.reduce((sum, { costUsd = 0 }) => sum + costUsd, 0),
    'USD',
  );
  const rest = unknown.length > 0 ? `, plus an unknown amount for ${listSome(unknown, 8)}` : '';
  return [`about ${known}, going by the recorded calls${rest}`];
}
