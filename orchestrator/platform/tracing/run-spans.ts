// The spans of one run: the run, its trials under it, and their calls under those.
import {
  type Attributes,
  type Context,
  defaultTextMapGetter,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  type Tracer as SpanSource,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import { W3CTraceContextPropagator } from '@opentelemetry/core';
import type { TrialIds } from '../../core/calls/keys.js';
import {
  callAttributes,
  describeOperation,
  reportAttributes,
  scoreAttributes,
  trialAttributes,
  usageAttributes,
} from './attributes.js';
import { gold as goldAttributes, keepsEverything } from './gold.js';
import type { RunTracer, TracedRun } from './trace-run.js';

/** Trace viewers cannot open a trace much larger than this, so each trial then has its own. */
const MAX_TRIALS_IN_A_TRACE = 1000;

export function createRunSpans(
  source: SpanSource,
  { sealed: { plan }, runId, tenant, traceparent }: TracedRun,
  withGold: boolean,
): RunTracer {
  const gold = withGold && keepsEverything(plan.policy.evidence) ? goldAttributes : undefined;
  const common: Attributes = {
    'evalmesh.run.id': runId,
    'evalmesh.contract.id': plan.contractId,
    'evalmesh.tenant': tenant,
  };
  const caller = new W3CTraceContextPropagator().extract(ROOT_CONTEXT, { traceparent }, defaultTextMapGetter);
  const run = source.startSpan(`run ${plan.contractId}`, { attributes: common }, caller);
  const isDeclined = trace.getSpan(caller) !== undefined && !run.isRecording();
  const isSplit = plan.work.trials > MAX_TRIALS_IN_A_TRACE && !isDeclined;
  /** The open ones, by coordinate. */
  const trials = new Map<number, Span>();

  function spanOf(ids: TrialIds): Span {
    let span = trials.get(ids.coordinate);
    if (!span) {
      const attributes = { ...common, ...trialAttributes(ids) };
      const links = isSplit ? [{ context: run.spanContext() }] : [];
      span = source.startSpan(`trial ${ids.variantId}`, { attributes, links, root: isSplit }, under(run));
      trials.set(ids.coordinate, span);
    }
    return span;
  }

  function startChild(ids: TrialIds, name: string, kind: SpanKind, own: Attributes): Span {
    const attributes = { ...common, ...trialAttributes(ids), ...own };
    return source.startSpan(name, { kind, attributes }, under(spanOf(ids)));
  }

  return {
    startCall(ids, call, attemptNumber) {
      const attributes = { ...callAttributes(call, 'called'), 'evalmesh.call.attempt': attemptNumber };
      const span = startChild(ids, 'call', SpanKind.CLIENT, attributes);
      const { traceId, spanId, traceFlags } = span.spanContext();
      return {
        traceparent: `00-${traceId}-${spanId}-0${traceFlags & 1}`,
        describe(request) {
          const { name, attributes } = describeOperation(call.service, request);
          span.updateName(name).setAttributes({ ...attributes, ...gold?.request(request) });
        },
        end(attempt, output) {
          span.setAttributes({ ...usageAttributes(attempt.usage), ...gold?.reply(attempt, output) });
          if (attempt.error) fail(span, attempt.error.code);
          span.end();
        },
      };
    },

    // It has no `gen_ai.*` attribute and takes no time, so that nothing counts it as a call, or adds its cost.
    takeCall(call, record) {
      const kind = record.supplied ? 'supplied' : 'reused';
      const span = startChild(record, `${kind} ${call.stage}`, SpanKind.INTERNAL, {
        ...callAttributes(call, kind),
        'evalmesh.call.reused_from': record.reusedFrom,
        'evalmesh.call.status': record.callStatus,
      });
      span.end();
    },

    endTrial(ids, sample, scores) {
      const span = spanOf(ids);
      trials.delete(ids.coordinate);
      if (gold) span.setAttributes(gold.trial(sample));
      for (const observation of scores?.observations ?? []) {
        if (observation.observationStatus === 'not-applicable') continue;
        span.addEvent('gen_ai.evaluation.result', {
          ...scoreAttributes(observation),
          ...gold?.score(observation),
        });
      }
      if (scores?.executionFailed) fail(span, 'execution-failed');
      span.end();
    },

    end(outcome) {
      for (const span of trials.values()) span.setAttribute('evalmesh.trial.unfinished', true).end();
      if (!outcome) fail(run, '_OTHER');
      else if (outcome.suspended) run.setAttribute('evalmesh.run.status', 'suspended');
      else {
        run.setAttributes(reportAttributes(outcome.report));
        if (outcome.report.error) fail(run, outcome.report.error.code);
      }
      run.end();
    },
  };
}

const under = (span: Span): Context => trace.setSpan(ROOT_CONTEXT, span);

/** By its code alone, since a message may quote gold. */
function fail(span: Span, code: string): void {
  span.setAttribute('error.type', code).setStatus({ code: SpanStatusCode.ERROR, message: code });
}
