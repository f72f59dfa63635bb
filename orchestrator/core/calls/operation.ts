import type { Call, Failure, Reply, Service } from '../../../schemas/calls.js';
import type { Classification } from '../../../schemas/fields.js';
import type { Json } from '../../../schemas/json.js';
import type { CallRecord, Stage } from '../../../schemas/record.js';

/** A service's reply, whatever its kind. */
export interface Answer extends Reply {
  output?: Json;
  trace?: Json;
  classification?: Classification;
}

/** What is needed to find a call among recorded ones. */
export interface CallIdentity {
  stage: Stage;
  /** Names it within its trial. */
  callId: string;
  /** The variant or evaluator that makes it. */
  ownerId: string;
  key: string;
  /** The key under which the baseline run would have it. The variant under test is never taken from there. */
  baselineKey?: string;
  /** Where no seed is sent, a call that was made with one will do too. */
  seededKey?(): string;
  service: Service;
  /** The whole call, where the dataset holds it. No earlier run is asked then, so an edited cell always shows. */
  supplied?: CallRecord;
  /** Whether a reply that succeeded gives a score. Default: yes. */
  isUsable?(output: Json): boolean;
}

export interface Operation extends CallIdentity {
  /** The reply without its reasons and evidence, for a policy that keeps none. */
  redact?(output: Json): Json;
  /** `complete` adds the attempt's own fields to a request, which must be a new object each time. */
  send(
    complete: <Request extends object>(request: Request) => Request & Call,
  ): Answer | undefined | Promise<Answer>;
  /** Finds a fault in a reply that is otherwise a success. */
  check?(answer: Answer): Failure | undefined | Promise<Failure | undefined>;
}

/** A call's record, and the digest that the journal names it by. */
export interface Recorded {
  record: CallRecord;
  digest: string;
}
