import type { Json } from '../../../schemas/json.js';
import type { Attempt, CallRecord, ScoreRecord } from '../../../schemas/record.js';
import type { Sample } from '../../../schemas/sample.js';
import type { TrialIds } from '../calls/keys.js';
import type { CallIdentity } from '../calls/operation.js';

/** Is told of a run's work as it happens. No method may throw or wait. It sees gold, and must not pass it on. */
export interface Tracer {
  /** Just before a request goes to its service. */
  startCall(trial: TrialIds, call: CallIdentity, attemptNumber: number): TracedCall | undefined;
  /** A call that was not made, since an earlier run or the dataset holds it. */
  takeCall(call: CallIdentity, record: CallRecord): void;
  /** A trial that is cut short has no end of its own, and one that is only executed has no scores. */
  endTrial(trial: TrialIds, sample: Sample, scores?: ScoreRecord): void;
}

export interface TracedCall {
  /** The W3C trace context that the service is sent. */
  readonly traceparent: string;
  describe(request: object): void;
  end(attempt: Pick<Attempt, 'usage' | 'error'>, output?: Json): void;
}
