import type { Assertion, Check, Criteria } from '../../../../schemas/assertion.js';
import { type Path, refuse } from '../../../../schemas/errors.js';
import type { SpecOf } from '../../../../schemas/evaluator.js';
import { type JsonObject, resolvePointer } from '../../../../schemas/json.js';
import type { Observation } from '../../../../schemas/record.js';
import type { Sample } from '../../../../schemas/sample.js';
import { matchExactly } from '../exact-match.js';
import { createPanel } from '../judging/panel.js';
import { booleanMetric, gapOf, observe, scaledMetric, UNAVAILABLE } from '../observation.js';
import type { Scorer, SealingContext, Trial } from '../scorer.js';
import { select } from '../sources.js';
import { examine, layerOf, RULES, type Subject, whenSettled } from './assertion-types.js';
import { checkAssertions, checkCriteria, criteriaOf } from './check-criteria.js';
import {
  assertionLayer,
  composite,
  DIMENSION_PREFIX,
  judgeLayer,
  NOT_APPLICABLE,
  observeScore,
  type Part,
  passOf,
  SUMMARY_METRICS,
  type Verdict,
} from './layers.js';
import { dimensionMetricId, RemoteCriteria } from './remote-criteria.js';

/** Each is a metric, with a row in every trial. */
const MAX_NAMES = 1000;

const isGraded = (metricId: string) =>
  metricId !== 'pass' && (SUMMARY_METRICS.includes(metricId) || metricId.startsWith(DIMENSION_PREFIX));

export function createCriteria(spec: SpecOf<'criteria'>, context: SealingContext): Scorer {
  const { evaluatorId = 'criteria', assertions: shared = [], judges } = spec;
  const panel = judges && createPanel({ ...spec, judges }, context);
  const remote = new RemoteCriteria(encodeURIComponent(evaluatorId), panel, context);
  const found = survey(shared, remote, context);
  const { metricIds } = found;

  const onlyShared: Criteria = { assertions: shared };

  function criteriaFor(sample: Sample): Criteria {
    const own = criteriaOf(sample);
    if (sample.evaluationContext === undefined) return onlyShared;
    return shared.length > 0 ? { ...own, assertions: [...(own.assertions ?? []), ...shared] } : own;
  }

  return {
    spec: { ...spec, ...panel?.spec, evaluatorId },
    get instrument() {
      return remote.instrument;
    },
    get metrics() {
      return metricIds.map((metricId) =>
        isGraded(metricId) ? scaledMetric(metricId, 1, 5) : booleanMetric(metricId),
      );
    },
    // Always the output, so that a call which failed quickly does not pass `latency_max`.
    get reads() {
      return {
        output: true,
        trace: found.readsTrace || remote.readsTrace,
        providerCost: found.readsCost,
        latency: found.readsLatency,
      };
    },
    callsFor: (sample) => remote.callsFor(criteriaFor(sample)),
    notApplicable(sample) {
      const used = addMetrics(new Set(), criteriaFor(sample));
      return metricIds.filter((metricId) => !used.has(metricId));
    },
    score(trial) {
      const criteria = criteriaFor(trial.sample);
      const subject: Subject = { trial, criteria, matcher: context.matcher, remote };
      const pending = (criteria.assertions ?? []).map((assertion, index) =>
        examine(assertion, subject, index),
      );
      if (!criteria.rubric)
        return whenSettled(pending, (verdicts) => summarize(metricIds, subject, verdicts, []));
      return Promise.all([Promise.all(pending), remote.judgeRubric(trial, criteria.rubric)]).then(
        ([verdicts, dimensions]) => summarize(metricIds, subject, verdicts, dimensions),
      );
    },
  };
}

/** Checks every sample, and keeps only what the dataset as a whole uses. */
function survey(shared: Assertion[], remote: RemoteCriteria, { inspect, path }: SealingContext) {
  const used = new Set<string>();
  const found = { metricIds: [] as string[], readsTrace: false, readsCost: false, readsLatency: false };

  function admit(assertions: readonly Assertion[], sampleId: string, at: Path): void {
    for (const [index, assertion] of assertions.entries()) {
      const { uses } = RULES[assertion.type];
      if (assertion.type === 'cost_max') found.readsCost = true;
      if (assertion.type === 'latency_max') found.readsLatency = true;
      if (uses === 'trace') found.readsTrace = true;
      else if (uses) remote.admitAssertion(assertion, sampleId, [...at, index]);
      if (assertion.children) admit(assertion.children, sampleId, at);
    }
  }

  const sharedPath = [...path, 'assertions'];
  function add(sample: Sample, index: number): void {
    checkCriteria(sample, ['dataset', 'samples', index]);
    checkAssertions(shared, sample, sharedPath);
    if (used.size === 0) addMetrics(used, { assertions: shared });
    const criteria = criteriaOf(sample);
    admit(criteria.assertions ?? [], sample.sampleId, [
      'dataset',
      'samples',
      index,
      'evaluationContext',
      'assertions',
    ]);
    admit(shared, sample.sampleId, sharedPath);
    if (criteria.rubric) remote.admitRubric(sample.sampleId);
    if (criteria.checks?.some(({ actual }) => actual.sourceKind === 'trace')) found.readsTrace = true;
    if (addMetrics(used, criteria).size > MAX_NAMES + SUMMARY_METRICS.length)
      refuse(
        path,
        `the assertions and rubrics have over ${MAX_NAMES} names, and each is a metric; share names between samples`,
      );
  }
  function finish(): void {
    if (used.size === 0)
      refuse(
        path,
        'has nothing to score; add "assertions" here, or assertions, checks or a rubric to a sample\'s "evaluationContext"',
      );
    const names = [...used].filter((metricId) => !SUMMARY_METRICS.includes(metricId)).sort();
    found.metricIds.push(...SUMMARY_METRICS.filter((metricId) => used.has(metricId)), ...names);
  }
  inspect({ add, finish });
  return found;
}

const namesIn = ({ name, children = [] }: Assertion): string[] => [
  ...(name ? [name] : []),
  ...children.flatMap(namesIn),
];

function addMetrics(used: Set<string>, { assertions = [], checks = [], rubric = {} }: Criteria): Set<string> {
  for (const layer of [...assertions.map(layerOf), ...checks.map((check) => check.layer)]) {
    used.add('pass');
    if (layer) used.add(layer).add('composite');
  }
  for (const name of assertions.flatMap(namesIn)) used.add(name);
  for (const name of Object.keys(rubric)) used.add(dimensionMetricId(name)).add('judge').add('composite');
  return used;
}

function runCheck(trial: Trial, check: Check): Verdict {
  const actual = select(trial, check.actual);
  const expected = resolvePointer(trial.sample.expected, check.expectedPointer);
  const output = check.actual.sourceKind === 'output' ? trial.execution.output : undefined;
  return matchExactly(actual, expected, { strict: check.strict, output });
}

function summarize(
  metricIds: string[],
  subject: Subject,
  verdicts: Verdict[],
  dimensions: Observation[],
): Observation[] {
  const { assertions = [], checks = [], rubric } = subject.criteria;
  const parts: Part[] = assertions.map((assertion, index) => ({
    layer: layerOf(assertion),
    weight: assertion.weight ?? 1,
    verdict: verdicts[index] ?? UNAVAILABLE,
  }));
  for (const check of checks)
    parts.push({ layer: check.layer, weight: check.weight ?? 1, verdict: runCheck(subject.trial, check) });

  const dimension = (metricId: string) => dimensions.find((observation) => observation.metricId === metricId);
  const fact = assertionLayer(parts, 'fact');
  const behavior = assertionLayer(parts, 'behavior');
  const judge = !rubric
    ? NOT_APPLICABLE
    : judgeLayer(
        Object.entries(rubric).map(([name, { weight }]) => {
          const observation = dimension(dimensionMetricId(name));
          return { score: gapOf(observation) ?? Number(observation?.value), weight };
        }),
      );
  return metricIds.map((metricId) => {
    switch (metricId) {
      case 'pass':
        return observePass(parts, subject);
      case 'fact':
        return observeScore(metricId, fact);
      case 'behavior':
        return observeScore(metricId, behavior);
      case 'judge':
        return observeScore(metricId, judge);
      case 'composite':
        return observeScore(metricId, composite([fact, behavior, judge]));
      default:
        return dimension(metricId) ?? observe(metricId, subject.named?.get(metricId) ?? NOT_APPLICABLE);
    }
  });
}

/** The evidence lists outcomes by position, and so holds no gold. */
function observePass(parts: Part[], { criteria, judgeScores }: Subject): Observation {
  const observation = observe('pass', passOf(parts.map(({ verdict }) => verdict)));
  if (parts.length === 0) return observation;
  const assertions = parts.map(({ verdict }) =>
    typeof verdict === 'boolean' ? verdict : verdict.reasonCode,
  );
  const value: JsonObject = { assertions };
  if (criteria.checks) value.checks = assertions.splice(-criteria.checks.length);
  if (judgeScores) value.judgeScores = judgeScores;
  observation.evidence = { value, classification: 'public' };
  return observation;
}
