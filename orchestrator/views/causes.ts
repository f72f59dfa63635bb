import type { FailureGroup } from '../../schemas/report.js';

export const CAUSES: Record<string, string> = {
  timeout: 'no answer within the time limit',
  cancelled: 'the call was cancelled',
  unavailable: 'the service could not be reached',
  'rate-limited': 'the service stayed over its rate limit',
  'transport-error': 'the connection was lost during the call',
  'provider-error': "the model's provider answered with a server error",
  'queue-timeout': "the time ran out behind other calls in the server's queue",
  'input-truncated': "the prompt does not fit the model's context, and the server cut it",
  'setting-ignored': 'the server ignores a setting of the config',
  'abandoned-too-often': 'the run was interrupted during this call too many times',
  'session-lost': 'the service lost the session',
  'executor-error': 'the executor threw an error',
  'evaluator-error': 'the evaluator threw an error',
  'invalid-request': 'the service refused the request',
  'invalid-reply': 'the reply does not follow the protocol',
  'rpc-error': 'the service answered with an error',
  unauthenticated: 'the service refused our credentials',
  'request-too-large': 'the request is too large',
  'reply-too-large': 'the reply is too large',
  'command-failed': 'the program failed',
  'content-filtered': "the provider's content filter blocked it",
  'input-unsupported': 'the executor cannot take this kind of input',
  'response-invalid': 'the response could not be read as an answer',
  'response-incomplete': 'the stream was cut off',
  'response-failed': 'the response reported an error',
  'credential-echoed': 'the output held a credential of the service',
  'service-absent': 'the service is not running',
  'template-value-missing': 'a placeholder in the request has no value',
  'http-401': 'the endpoint refused the credentials',
  'http-404': 'the endpoint has no such path',
  'runtime-context-unsupported': "the service's request has no place for the variant's runtimeContext",
  'output-missing': 'the reply has no output',
  'output-truncated': 'the model ran out of tokens',
  'output-not-json': 'the output is not JSON',
  'output-not-text': 'the output is not text',
  'too-many-values': 'the output holds over 1,000,000 JSON values, too many to read',
  'rag-context-invalid': 'the retrieved context is not a text or a list of passages',
  'rag-context-too-long': 'over 100 passages were retrieved, too many to judge one by one',
  'trace-missing': 'the reply has no trace',
  'trace-invalid': 'the trace has the wrong shape',
  'evaluator-input-unavailable': 'the output, trace or sample lacks what the evaluator reads',
  'metric-value-invalid': "the score is not a value of the metric's type",
  'metric-scale-out-of-range': "the score is outside the metric's scale",
  'judge-provider-failure': 'the call to the judge failed',
  'simulated-user-failed': 'the simulated user failed, which is no fault of the variant',
  'simulated-user-silent': 'the simulated user wrote no message',
  'judge-response-non-json': "the judge's reply holds no verdict",
  'judge-response-malformed-json': "the judge's verdict is not valid JSON",
  'judge-response-ambiguous': 'the judge gave more than one verdict, or wrote on after it',
  'judge-response-cut-off': "the judge's reply was cut off",
  'judge-response-metric-set-invalid': 'the judge did not score exactly the metrics asked for',
  'judge-verdict-planted': 'the judge repeated a verdict that stands in the judged output',
  'judge-score-malformed': "the judge's score is not a whole number",
  'judge-score-out-of-range': "the judge's score is outside 1 to 5",
  'judge-score-not-pass-fail': 'the judge did not answer "pass" or "fail"',
  'judge-reason-missing': 'the judge gave no reason',
  'provider-cost-unavailable': 'no cost was reported',
  'token-count-unavailable': 'no token count was reported',
  'recorded-output-missing': 'its cell in the dataset is empty',
  'latency-unavailable': 'no time was recorded',
  'latency-unmeasured':
    'the time may include a stall of evalmesh, or a wait behind other calls in the run that recorded it',
  'not-applicable-to-output':
    'the evaluator saw the output and said "not applicable"; to leave samples out, give it a cohortFilter',
  'mock-stats-unavailable': 'the trace does not count mock hits',
  'service-identity-changed': 'the service was swapped for another version during the run',
  'budget-exhausted': 'the budget ran out',
  'worker-crashed': 'five orchestrators in a row died while running it',
  'event-writer-failed': 'the journal could not be written, because NATS was away or full for too long',
  other: 'various other causes',

  'analysis-labels-awaited': 'it waits for labels',
  'analysis-too-few-labels': 'fewer than two of its samples are labelled',
  'decision-labels-awaited': 'it waits for labels',
  'analysis-repeated-rows': 'many rows are repeats; say how they count with experiment.repeatedRows',
  'analysis-class-never-predicted': 'this class was never the answer',
  'analysis-class-absent': 'no scored sample has this class',
  'analysis-only-within-run': 'this is compared only within a run; use --baseline',
  'analysis-no-observed-values': 'nothing was scored',
  'analysis-insufficient-resampling-units': 'fewer than two samples were scored',
  'analysis-insufficient-resampling-units-per-arm': 'a variant has fewer than two scored samples',
  'analysis-constant-unbounded-data':
    'every value is the same and the metric has no bounds, so its spread is unknown',
  'analysis-degenerate-bootstrap': 'the bootstrap found no spread; use the default interval',
  'analysis-anytime-needs-bounds': 'a run that can stop early needs a metric with bounds',
  'baseline-output-missing': 'the baseline run has no output for it',
  'decision-prices-differ':
    'it rests on cost, and the recorded calls were made under other prices; make those again',
  'decision-partial-run': 'this is a partial run',
  'decision-mostly-capped': 'most readings are at the cap, which hides how bad they are; raise the cap',
  'analysis-anytime-needs-mean': 'a run that can stop early has no interval for a quantile',
  'analysis-too-few-for-quantile': 'too few samples were scored to bound this quantile',
  'analysis-numeric-range-exceeded': 'the values are too large to add up',
  'analysis-unpaired-bootstrap-strata-not-shared': 'the variants were not scored in the same strata',
  'analysis-unpaired-bootstrap-planned-strata-not-observed': 'a stratum has no scored sample',

  'decision-nothing-passed': 'no variant ever rose above the worst score on a metric that it rests on',
  'decision-run-not-completed': 'the run did not complete',
  'decision-evidence-gate-failed': 'the evidence is less complete than minimumEvidenceStatus demands',
  'decision-analysis-result-unavailable': 'the deciding interval could not be computed',
  'decision-execution-provenance-indeterminate': 'the origin of the reused outputs is not verified',
  'decision-execution-provider-cost-budget-indeterminate':
    'a cost limit applies, and an executor call reported no cost in its currency',
  'decision-evaluation-provider-cost-budget-indeterminate':
    'a cost limit applies, and a scoring call reported no cost in its currency',
};

/** A code in words. Services invent codes of their own, which have none. */
export function explainCode(code: string): string | undefined {
  return Object.hasOwn(CAUSES, code) ? CAUSES[code] : undefined;
}

export function explainFailure({ stage, simulatedUser, metricId, code, recovered }: FailureGroup): string {
  const what =
    stage === 'execution'
      ? 'call failed'
      : metricId
        ? `${metricId} not scored`
        : simulatedUser
          ? 'simulated user failed'
          : 'scoring call failed';
  const cause = explainCode(code);
  return `${what}${recovered ? ' until retried' : ''}: ${cause ? `${cause} (${code})` : code}`;
}
