// The samples that went another way in one run than in the other.

import { must } from '../../core/plan/checks.js';
import { SAMPLES_PER_TURN } from '../../core/ports.js';
import { systemRuntime } from '../runtime/runtime.js';
import type { ScoreMetric } from './metrics.js';
import type { Arm } from './pairing.js';
import { contrast, type SampleScore, Scores } from './scores.js';
import type { Pairs } from './shared-rows.js';

/** In the order in which they are listed. */
const CHANGES = ['regressed', 'failed', 'improved', 'recovered'] as const;

export interface Flip {
  subjectId: string;
  sampleId: string;
  leftSampleId: string;
  left?: number;
  right?: number;
  change: (typeof CHANGES)[number];
  code?: string;
}

/** Both runs scored it in full. */
export const isScored = ({ left, right }: Flip): boolean => left !== undefined && right !== undefined;

export function worstFirst(a: Flip, b: Flip): number {
  const size = ({ left, right }: Flip) => Math.abs((right ?? left ?? 0) - (left ?? right ?? 0));
  return CHANGES.indexOf(a.change) - CHANGES.indexOf(b.change) || size(b) - size(a);
}

export async function findFlips(
  subjectId: string,
  [left, right]: [Arm, Arm],
  pairs: Pairs,
  metric: ScoreMetric,
): Promise<Flip[]> {
  const [lefts, rights] = [new Scores(left.result, metric), new Scores(right.result, metric)];
  const wholeOf = ({ status, value }: SampleScore) => (status === 'scored' ? value : undefined);
  const flips: Flip[] = [];
  for (const [at, [earlier, sample]] of pairs.entries()) {
    if (at % SAMPLES_PER_TURN === 0) await systemRuntime.pause();
    const [before, after] = [lefts.of(earlier, left.variant), rights.of(sample, right.variant)];
    const change = contrast(metric, before, after)?.change ?? failureBetween(before, after);
    if (change === undefined || change === 'unchanged') continue;
    flips.push({
      subjectId,
      sampleId: must(right.result.table.sampleIds[sample]),
      leftSampleId: must(left.result.table.sampleIds[earlier]),
      left: wholeOf(before),
      right: wholeOf(after),
      change,
      code: before.code ?? after.code,
    });
  }
  return flips;
}

function failureBetween(before: SampleScore, after: SampleScore) {
  if (before.status === 'scored' && after.hasFailed) return 'failed';
  return before.hasFailed && after.status === 'scored' ? 'recovered' : undefined;
}
