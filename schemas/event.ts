import type { Static, TObject } from '@sinclair/typebox';
import {
  choice,
  code,
  count,
  digest,
  flag,
  id,
  integer,
  list,
  literal,
  nonNegative,
  optional,
  strict,
  tagged,
  text,
  timestamp,
} from './fields.js';
import { AttemptStatus } from './record.js';

const trial = { coordinate: count, variantId: id, sampleId: id, trialIndex: count };
const attempt = { coordinate: count, callId: text, attemptNumber: integer(1) };
const started = strict({ ...trial, ...attempt });
const completed = strict({
  ...attempt,
  attemptStatus: AttemptStatus,
  errorCode: optional(code),
  retryDelayMs: optional(nonNegative),
  recordDigest: digest,
});
const abandoned = strict({
  ...attempt,
  unsent: optional(flag, 'It is known never to have reached the service.'),
});
const stageEnded = strict({ bundleDigest: digest, reasonCode: optional(code) });
const decided = strict({ decisionDigest: digest, verdict: optional(code), reasonCodes: list(code) });

export const RunStatus = choice('completed', 'failed', 'cancelled', 'budget-exhausted');
export type RunStatus = Static<typeof RunStatus>;

export const ReuseDepth = choice('failed-calls', 'execution', 'evaluation', 'analysis');
export type ReuseDepth = Static<typeof ReuseDepth>;

/** The `data` of each kind of event: ids, codes and digests, and never content. */
const eventData = {
  'run.submitted': strict({
    actor: id,
    planDigest: digest,
    submissionDigest: digest,
    datasetDigest: digest,
    contractId: id,
    contractVersion: id,
  }),
  'run.claimed': strict({ epoch: integer(1), owner: id }),
  'run.released': strict({ epoch: integer(1) }),
  'run.finished': strict({
    runStatus: RunStatus,
    reportDigest: optional(digest),
    errorCode: optional(code),
    cancelledBy: optional(id, 'Who asked for the cancellation.'),
  }),

  'execution.run.started': strict({ planDigest: digest, executionPlanDigest: digest, planned: count }),
  'execution.attempt.started': started,
  'execution.attempt.completed': completed,
  'execution.attempt.abandoned': abandoned,
  'execution.record.reused': strict({ coordinate: count, recordDigest: digest }),
  'execution.conversation.ended': strict({ coordinate: count, recordDigest: digest }),
  'execution.run.completed': stageEnded,
  'execution.run.cancelled': stageEnded,
  'execution.run.failed': stageEnded,
  'execution.run.budget-exhausted': stageEnded,

  'evaluation.run.started': strict({
    evaluationPlanDigest: digest,
    executionBundleDigest: optional(digest),
    planned: count,
  }),
  'evaluation.attempt.started': started,
  'evaluation.attempt.completed': completed,
  'evaluation.attempt.abandoned': abandoned,
  'evaluation.record.completed': strict({ coordinate: count, failed: optional(flag), recordDigest: digest }),
  'evaluation.run.progress': strict({
    completed: count,
    total: count,
    failed: count,
    maxConcurrency: count,
    retry: strict({ maxAttempts: count, retryableErrorCodes: list(code) }),
    timeoutMs: optional(count),
  }),
  'evaluation.run.completed': stageEnded,
  'evaluation.run.cancelled': stageEnded,
  'evaluation.run.failed': stageEnded,
  'evaluation.run.budget-exhausted': stageEnded,

  'analysis.run.started': strict({ analysisPlanDigest: digest, evaluationBundleDigest: digest }),
  'analysis.run.completed': stageEnded,
  'decision.completed': decided,
  'decision.not-decided': decided,
  'report.materialized': strict({ reportDigest: digest, runStatus: RunStatus }),
};

export type EventKind = keyof typeof eventData;
export type EventData<Kind extends EventKind> = Static<(typeof eventData)[Kind]>;

const envelope = { schemaVersion: literal('evalmesh.event/v1'), runId: id, sequence: count, time: timestamp };

export const RunEvent = tagged(
  'eventKind',
  ...Object.entries<TObject>(eventData).map(([kind, data]) =>
    strict({ ...envelope, eventKind: literal(kind), data }),
  ),
);

/** `sequence` counts a run's events from 0, with no gap, across every owner of the run. */
export type RunEvent<Kind extends EventKind = EventKind> = {
  [K in Kind]: Static<TObject<typeof envelope>> & { eventKind: K; data: EventData<K> };
}[Kind];
