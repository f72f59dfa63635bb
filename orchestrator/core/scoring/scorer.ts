import type {
  Call,
  EvaluateCall,
  EvaluateReply,
  Evaluator,
  Judge,
  JudgeCall,
  JudgeReply,
} from '../../../schemas/calls.js';
import type { Path } from '../../../schemas/errors.js';
import type { EvaluatorSpec } from '../../../schemas/evaluator.js';
import type { Json } from '../../../schemas/json.js';
import type { SealedMetric } from '../../../schemas/metric.js';
import type { CallRecord, Observation } from '../../../schemas/record.js';
import type { Sample } from '../../../schemas/sample.js';
import type { Matcher, ResolveService } from '../ports.js';

/** Is shown each sample that the evaluator is for. Either step may refuse. */
export interface Inspector {
  add(sample: Sample, index: number): void;
  finish?(): void;
}

export interface SealingContext {
  /** Where the evaluator stands in the contract, for refusals. */
  path: Path;
  /** The dataset is read once for all evaluators, after they have been created. */
  inspect(inspector: Inspector): void;
  /** Every service that is resolved here becomes part of the instrument's identity. */
  resolve: ResolveService;
  matcher: Matcher;
}

/** A call's reply once its retries are over. */
export type CallResult<T> = { output: T; errorCode?: undefined } | { errorCode: string };

/** One replicate of one member of a panel, and how its replies are read. */
export interface Seat {
  seatId: string;
  /** It is shown two variants' outputs, so the call is the same whichever of them is the control. */
  isOfPair?: boolean;
  isUsable(reply: string): boolean;
  /** A reply that reads as the same scores, and gives no reasons. */
  redact(reply: string): string;
}

/**
 * One finished execution. Its calls are journalled, limited, budgeted and retried, and their raw replies
 * are kept. `callId` starts with the evaluator's id, URI-encoded, and is unique within the trial.
 */
export interface Trial {
  sample: Sample;
  /** The output's text, where `parseOutput` has put a value in its place. */
  written?: string;
  execution: CallRecord;
  /** A whole conversation, for a judge, where the output is only the system's side of it. */
  conversation?: Json;
  /** For a pairwise metric: the first variant's execution of this trial, `self` if this is it, or absent if it has none. */
  control?: CallRecord | 'self';
  invoke(
    callId: string,
    judge: Judge,
    request: Omit<JudgeCall, keyof Call>,
    seat: Seat,
  ): Promise<CallResult<NonNullable<JudgeReply['output']>>>;
  /** An attempt fails unless the reply has exactly one result for each of `metricIds`. */
  evaluate(
    callId: string,
    evaluator: Evaluator,
    request: Pick<EvaluateCall, 'bindings' | 'config' | 'parameters'>,
    metricIds: readonly string[],
  ): Promise<CallResult<NonNullable<EvaluateReply['results']>>>;
}

/** An evaluator that is ready to score. Read its fields only once its inspectors have finished. */
export interface Scorer {
  /** The declaration with every default filled in. */
  spec: EvaluatorSpec & { evaluatorId: string };
  /** What else decides its scores, such as the digests of its prompts. */
  instrument?: Json;
  metrics: SealedMetric[];
  /** Metrics that the analysis works out from those. */
  ratios?: SealedMetric[];
  /** Its one metric takes each trial's observation from this one. */
  copyOf?: string;
  reads: { output: boolean; trace: boolean; providerCost?: boolean; usage?: boolean; latency?: boolean };
  /** Remote calls for one trial of the sample. Absent if it never makes any. */
  callsFor?(sample: Sample): number;
  /** The metrics that do not apply to a sample. Asked when its execution failed, so it cannot be scored. */
  notApplicable?(sample: Sample): readonly string[];
  /** It is told that an execution failed. Any other scorer would take a quick failure for a quick answer. */
  scoresFailures?: boolean;
  /** One observation per metric, in order. The Core then checks each value's type and scale. */
  score(trial: Trial): Observation[] | Promise<Observation[]>;
}

export const isPairwise = ({ metrics }: Pick<Scorer, 'metrics'>): boolean =>
  metrics.some(({ pairwise }) => pairwise);
