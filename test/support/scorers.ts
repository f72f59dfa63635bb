// Seals one evaluator over a few samples and scores executions with it, without a run around it.
import { draftScorer } from '../../orchestrator/core/scoring/draft-scorer.js';
import { createMatcher } from '../../orchestrator/platform/runtime/matcher.js';
import { refuse } from '../../schemas/errors.js';
import { EvaluatorSpec } from '../../schemas/evaluator.js';
import { serviceKey } from '../../schemas/service.js';
import { TRACE_VERSION } from '../../schemas/trace.js';
import { createValidator } from '../../schemas/validate.js';

const specs = createValidator(EvaluatorSpec);
const matcher = createMatcher();

export function seal(spec, partialSamples, services = []) {
  const samples = partialSamples.map((sample, index) => ({
    sampleId: `s${index}`,
    input: 'task',
    ...sample,
  }));
  const draft = draftScorer(specs.parse(spec), {
    path: ['evaluators', 0],
    matcher,
    resolve: (_, ref, path) =>
      services.find((service) => serviceKey(service) === serviceKey(ref)) ??
      refuse(path, 'is not registered'),
  });
  for (const [index, sample] of samples.entries()) draft.add(sample, index);
  const scorer = draft.finish();
  specs.parse(scorer.spec);
  const callIds = [];
  const outcome = (callId, { failure }, output) => {
    callIds.push(callId);
    return failure ? { errorCode: failure.code } : { output };
  };
  const trial = (execution, index = 0) => ({
    sample: samples[index],
    execution: { trialIndex: 0, callStatus: 'completed', attempts: [attempt()], ...execution },
    async invoke(callId, judge, request) {
      const reply = await judge.invoke(request);
      return outcome(callId, reply, reply.output);
    },
    async evaluate(callId, evaluator, request) {
      const reply = await evaluator.evaluate(request);
      return outcome(callId, reply, reply.results);
    },
  });
  async function observe(execution, index = 0) {
    const observations = await scorer.score(trial(execution, index));
    return Object.fromEntries(observations.map((observation) => [observation.metricId, observation]));
  }
  /** Each metric's value, or "status: reason" where it has none. */
  async function score(execution, index = 0) {
    return Object.fromEntries(
      Object.values(await observe(execution, index)).map(
        ({ metricId, value, observationStatus, reasonCode }) => [
          metricId,
          value ?? `${observationStatus}: ${reasonCode}`,
        ],
      ),
    );
  }
  return { scorer, samples, callIds, trial, observe, score };
}

export function attempt(fields = {}) {
  return { attemptNumber: 1, attemptStatus: 'completed', durationMs: 10, ...fields };
}

export function traceOf(calls, fields = {}) {
  const toolCalls = calls.map((call) => ({
    input: null,
    output: null,
    success: true,
    ...(typeof call === 'string' ? { tool: call } : call),
  }));
  return {
    schemaVersion: TRACE_VERSION,
    turns: [],
    toolCalls,
    numTurns: 2,
    fullNumTurns: 9,
    numSubAgents: 0,
    ...fields,
  };
}

/** A judge that gives each criterion the score that `grade` returns, or answers with the reply that it returns. */
export function judgeOf(grade) {
  const requests = [];
  return {
    registryId: 'judge:test',
    version: '1',
    requests,
    invoke(request) {
      requests.push(request);
      const grades = request.metricIds.map((metricId) => grade(metricId, request));
      if (typeof grades[0] === 'object') return grades[0];
      const scores = request.metricIds.map((metricId, at) => ({
        metricId,
        score: grades[at],
        reason: 'Because.',
      }));
      return { output: JSON.stringify({ scores }) };
    },
  };
}

export function member(memberId, fields = {}) {
  return { memberId, model: memberId, judge: { registryId: 'judge:test', version: '1' }, ...fields };
}
