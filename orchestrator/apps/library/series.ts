import { type Static, Type } from '@sinclair/typebox';
import { InputError } from '../../../schemas/errors.js';
import { choice, integer, optional, strict, text } from '../../../schemas/fields.js';
import { digestJson } from '../../../schemas/json.js';
import { createValidator } from '../../../schemas/validate.js';
import { assessComparability } from '../../core/comparability.js';
import { assertKnown } from '../../core/plan/checks.js';
import { amendPlan } from '../../core/plan/seal.js';
import { mean } from '../../core/statistics/mean.js';
import type { Declaration } from './declaration.js';
import { type EvaluationRunOptions, run, seal } from './evaluation.js';
import { type EvaluationResult, toResult } from './result.js';
import type { ReuseOptions } from './sources.js';

const SeriesDesign = strict({
  seriesInstanceId: Type.String({ minLength: 1, maxLength: 192 }),
  repeatCount: integer(2, 1000),
  stability: strict({
    sourceAnalysisId: text,
    projection: optional(choice('scalar', 'interval-estimate')),
    minimumMemberEvidenceStatus: optional(choice('complete', 'partial')),
    minimumComparabilityStatus: optional(choice('conditional', 'compatible')),
  }),
});
type SeriesDesign = Static<typeof SeriesDesign>;
const designs = createValidator(SeriesDesign);

export interface SeriesMember {
  memberId: string;
  memberStatus: 'admitted' | 'rejected' | 'not-produced';
  reasonCode?: string;
  value?: number;
  result?: EvaluationResult;
}

export interface SeriesResult {
  status: 'completed' | 'inconclusive' | 'cancelled';
  members: SeriesMember[];
  /**
   * The run is the unit, so there is no interval and no verdict. Present only when every member is admitted.
   */
  stability?: Record<
    'runCount' | 'mean' | 'sampleVariance' | 'sampleStandardDeviation' | 'minimum' | 'maximum' | 'range',
    number
  >;
}

/** Runs one plan several times, with the same seed, to show how much an estimate moves between runs. */
export async function evaluateSeries(
  { evaluation, ...declared }: SeriesDesign & { evaluation: Declaration },
  options: Omit<EvaluationRunOptions, 'runId' | 'evidence' | keyof ReuseOptions> = {},
): Promise<SeriesResult> {
  const base = await seal(evaluation);
  const design = checkDesign(
    declared,
    base.plan.analyses.filter((spec) => !('members' in spec)).map(({ analysisId }) => analysisId),
  );
  const seriesDesignDigest = digestJson({ design, planDigest: base.planDigest });
  const members: SeriesMember[] = [];
  for (let replicateIndex = 0; replicateIndex < design.repeatCount; replicateIndex++) {
    const memberId = `${design.seriesInstanceId}-${replicateIndex + 1}`;
    if (options.signal?.aborted) {
      members.push({
        memberId,
        memberStatus: 'not-produced',
        reasonCode: 'series-member-cancelled-before-start',
      });
      continue;
    }
    const sealed = amendPlan(base, { seriesMembership: { seriesDesignDigest, memberId, replicateIndex } });
    const result = toResult(await run(sealed, { ...options, runId: memberId }));
    members.push({ memberId, result, ...admit(result, members[0]?.result ?? result, design.stability) });
  }

  const values = members.flatMap(({ value }) => value ?? []);
  if (options.signal?.aborted) return { status: 'cancelled', members };
  if (values.length < members.length) return { status: 'inconclusive', members };
  const [average, minimum, maximum] = [mean(values), Math.min(...values), Math.max(...values)];
  const sampleVariance = values.reduce((sum, value) => sum + (value - average) ** 2, 0) / (values.length - 1);
  const stability = {
    runCount: values.length,
    mean: average,
    sampleVariance,
    sampleStandardDeviation: Math.sqrt(sampleVariance),
    minimum,
    maximum,
    range: maximum - minimum,
  };
  return { status: 'completed', members, stability };
}

function checkDesign(declared: unknown, analysisIds: string[]): SeriesDesign {
  try {
    const design = designs.parse(declared);
    assertKnown(design.stability.sourceAnalysisId, analysisIds, 'analysis', [
      'stability',
      'sourceAnalysisId',
    ]);
    return design;
  } catch (error) {
    throw error instanceof InputError ? new InputError(error.issues, 'EVAL_RUNTIME_SERIES_INVALID') : error;
  }
}

function admit(
  result: EvaluationResult,
  first: EvaluationResult,
  stability: SeriesDesign['stability'],
): Omit<SeriesMember, 'memberId'> {
  const {
    sourceAnalysisId,
    minimumMemberEvidenceStatus = 'complete',
    minimumComparabilityStatus = 'conditional',
  } = stability;
  const value = result.analysisResults[sourceAnalysisId]?.estimate;
  if (
    value === undefined ||
    result.status !== 'completed' ||
    !['complete', minimumMemberEvidenceStatus].includes(result.report.status.evidenceStatus)
  ) {
    return { memberStatus: 'rejected', reasonCode: 'series-member-source-unavailable' };
  }
  const { comparabilityStatus } = assessComparability({ left: first, right: result });
  if (!['compatible', minimumComparabilityStatus].includes(comparabilityStatus))
    return { memberStatus: 'rejected', reasonCode: 'series-member-not-comparable' };
  return { memberStatus: 'admitted', value };
}
