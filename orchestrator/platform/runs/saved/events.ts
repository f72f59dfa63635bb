// A library run keeps no journal, so one is written from its records and its report when it is saved.

import type { EventData, EventKind } from '../../../../schemas/event.js';
import { digestJson } from '../../../../schemas/json.js';
import type { EvidenceRecord, SealedRecord } from '../../../../schemas/record.js';
import { must } from '../../../core/plan/checks.js';
import type { Manifest } from './manifest.js';

/** An event without its place in a journal, and the record that it names. */
export type Step = { [Kind in EventKind]: [Kind, EventData<Kind>, SealedRecord?] }[EventKind];

const isScored = ({ report }: Manifest) =>
  report.variants.some(({ metrics }) => Object.keys(metrics).length > 0);

export function* openingSteps(manifest: Manifest): Generator<Step> {
  const { plan, report } = manifest;
  const { executionPlanDigest, evaluationPlanDigest } = plan.digests;
  const planned = plan.work.trials;
  yield ['execution.run.started', { planDigest: report.planDigest, executionPlanDigest, planned }];
  if (isScored(manifest)) yield ['evaluation.run.started', { evaluationPlanDigest, planned }];
}

export function* recordSteps(record: EvidenceRecord, sealed: SealedRecord): Generator<Step> {
  const { coordinate, variantId, sampleId, trialIndex } = record;
  const named = { coordinate, recordDigest: sealed.digest };
  if (record.recordKind === 'score') yield ['evaluation.record.completed', named, sealed];
  else if (record.reusedFrom || record.supplied) yield ['execution.record.reused', named, sealed];
  else if (record.conversation) yield ['execution.conversation.ended', named, sealed];
  else {
    const { stage, callId, attempts } = record;
    const { attemptNumber, attemptStatus, error, backoffMs } = must(attempts.at(-1));
    const ending = { attemptStatus, errorCode: error?.code, retryDelayMs: backoffMs };
    yield [
      `${stage}.attempt.started`,
      { coordinate, variantId, sampleId, trialIndex, callId, attemptNumber },
    ];
    yield [`${stage}.attempt.completed`, { ...named, callId, attemptNumber, ...ending }, sealed];
  }
}

export function* closingSteps(manifest: Manifest): Generator<Step> {
  const { plan, report } = manifest;
  const { bundles, bundleDigests, decision, status } = report;
  const ended = (stage: 'execution' | 'evaluation'): Step => [
    `${stage}.run.${bundles[stage].bundleStatus}`,
    { bundleDigest: bundleDigests[stage], reasonCode: bundles[stage].reasonCode },
  ];
  yield ended('execution');
  if (isScored(manifest)) {
    const { analysisPlanDigest } = plan.digests;
    yield ended('evaluation');
    yield ['analysis.run.started', { analysisPlanDigest, evaluationBundleDigest: bundleDigests.evaluation }];
    yield ['analysis.run.completed', { bundleDigest: bundleDigests.analysis }];
  }
  if (decision) {
    const { decisionStatus, verdict, reasonCodes } = decision;
    yield [
      decisionStatus === 'decided' ? 'decision.completed' : 'decision.not-decided',
      { decisionDigest: must(bundleDigests.decision), verdict, reasonCodes },
    ];
  }
  yield ['report.materialized', { reportDigest: digestJson(report), runStatus: status.runStatus }];
}
