export type TrialOutcome =
  'scored' | 'score-failed' | `${'call' | 'scoring'}-${'succeeded' | 'failed' | 'unfinished'}`;

/** As the API's `TrialFilter`. */
export interface TrialFilter {
  variantId?: string;
  outcome?: string;
  code?: string;
  unscoredMetricId?: string;
  minScore?: number;
  aboveScore?: number;
  maxScore?: number;
  belowScore?: number;
  confusion?: { expected: string; predicted?: string };
}
