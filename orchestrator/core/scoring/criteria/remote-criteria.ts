import type { Assertion, Criteria, Rubric } from '../../../../schemas/assertion.js';
import type { Evaluator } from '../../../../schemas/calls.js';
import { type Path, refuse } from '../../../../schemas/errors.js';
import type { Json } from '../../../../schemas/json.js';
import type { Observation } from '../../../../schemas/record.js';
import { EXPECTED, OUTPUT, observeResult } from '../custom.js';
import type { Panel } from '../judging/panel.js';
import {
  ASSERTION_RUBRICS,
  assertionTemplate,
  describeTemplates,
  isJudged,
  type JudgedType,
  rubricTemplate,
  type Template,
} from '../judging/prompts.js';
import { failed, type Gap, gapOf, invalid, isGap, observe, UNAVAILABLE } from '../observation.js';
import type { SealingContext, Trial } from '../scorer.js';
import { bind, readsOf, readTrace } from '../sources.js';
import { parseServiceKey } from './assertion-needs.js';
import type { Remote } from './assertion-types.js';
import { RULES } from './assertion-types.js';
import { criteriaOf } from './check-criteria.js';
import { DIMENSION_PREFIX, type Verdict } from './layers.js';

export const dimensionMetricId = (name: string) => DIMENSION_PREFIX + name;

/**
 * The criteria that take a call: rubrics, judged assertions and `custom` ones. Each is admitted at sealing.
 */
export class RemoteCriteria implements Remote {
  readsTrace = false;
  private readonly templates = new Map<JudgedType | 'rubric', Template>();
  private readonly evaluators = new Map<string, { service: Evaluator; metricId: string }>();

  constructor(
    /** Starts each call's id. */
    private readonly name: string,
    private readonly panel: Panel | undefined,
    private readonly context: SealingContext,
  ) {}

  get instrument() {
    return this.templates.size > 0 ? describeTemplates([...this.templates.values()]) : undefined;
  }

  callsFor({ assertions = [], rubric }: Criteria): number {
    const count = (use: string) => assertions.filter(({ type }) => RULES[type].uses === use).length;
    return count('evaluator') + (count('judge') + (rubric ? 1 : 0)) * (this.panel?.callCount ?? 0);
  }

  admitRubric(sampleId: string): void {
    this.admitQuestion('rubric', sampleId);
  }

  admitAssertion({ type, fn = '' }: Assertion, sampleId: string, path: Path): void {
    if (isJudged(type)) {
      this.admitQuestion(type, sampleId);
    } else {
      this.readsTrace ||= readsOf(this.evaluator(fn, [...path, 'fn']).service.bindings ?? []).trace;
    }
  }

  async judgeRubric(trial: Trial, rubric: Rubric): Promise<Observation[]> {
    const { output } = trial.execution;
    // Sorted, so that the prompt does not depend on how a file ordered its keys.
    const criteria = Object.entries(rubric)
      .map(([name, { criterion }]) => ({ metricId: dimensionMetricId(name), rubric: criterion }))
      .sort((a, b) => (a.metricId < b.metricId ? -1 : 1));
    if (!this.panel || output === undefined)
      return criteria.map(({ metricId }) => observe(metricId, UNAVAILABLE));
    const trace = readTrace(trial.execution.trace);
    const question = { criteria, input: taskOf(trial), trace: isGap(trace) ? undefined : trace, output };
    return this.panel.ask(trial, `${this.name}/rubric`, this.template('rubric'), question);
  }

  async judge(trial: Trial, index: number, type: JudgedType, reference?: string): Promise<number | Gap> {
    const { output } = trial.execution;
    if (!this.panel || output === undefined) return UNAVAILABLE;
    const criteria = [{ metricId: type, rubric: ASSERTION_RUBRICS[type] }];
    const question = { criteria, input: taskOf(trial), reference, output };
    const [observation] = await this.panel.ask(trial, `${this.name}/${index}`, this.template(type), question);
    return gapOf(observation) ?? Number(observation?.value);
  }

  async evaluate(trial: Trial, index: number, assertion: Assertion): Promise<Verdict> {
    const { service, metricId } = this.evaluator(assertion.fn ?? '', this.context.path);
    const bindings = bind(
      trial,
      service.bindings ?? (trial.sample.expected === undefined ? [OUTPUT] : [OUTPUT, EXPECTED]),
    );
    if (!bindings) return UNAVAILABLE;
    const metricIds = service.metrics?.map((metric) => metric.metricId) ?? [metricId];
    // The result is flipped here, so the service must not see a reason to flip it too. A new name costs no call.
    const { not: _, name: __, ...parameters } = assertion;
    const outcome = await trial.evaluate(
      `${this.name}/${index}`,
      service,
      { bindings, config: {}, parameters },
      metricIds,
    );
    if (outcome.errorCode !== undefined) return failed(outcome.errorCode);
    const observation = observeResult(metricId, outcome.output);
    const gap = gapOf(observation);
    // The sample declared this assertion, so it cannot be excused.
    if (gap)
      return gap.observationStatus === 'not-applicable' ? { ...gap, observationStatus: 'missing' } : gap;
    return typeof observation.value === 'boolean'
      ? observation.value
      : invalid('custom-evaluator-value-invalid');
  }

  private admitQuestion(kind: JudgedType | 'rubric', sampleId: string): void {
    if (!this.panel)
      refuse(
        this.context.path,
        `the ${kind === 'rubric' ? kind : `${kind} assertion`} of sample "${sampleId}" needs a judge; declare the evaluator as ` +
          '{evaluatorKind: criteria, judges: [{memberId, model, judge: {registryId, version}}]}',
      );
    this.template(kind);
  }

  private template(kind: JudgedType | 'rubric'): Template {
    const template =
      this.templates.get(kind) ??
      (kind === 'rubric' ? rubricTemplate(this.panel?.spec.lengthDebias ?? true) : assertionTemplate(kind));
    this.templates.set(kind, template);
    return template;
  }

  private evaluator(fn: string, path: Path): { service: Evaluator; metricId: string } {
    const known = this.evaluators.get(fn);
    if (known) return known;
    const service = this.context.resolve(
      'evaluator',
      parseServiceKey(fn) ?? refuse(path, 'names no evaluator'),
      path,
    );
    const flags = service.metrics
      ?.filter(({ valueType }) => valueType === 'boolean')
      .map(({ metricId }) => metricId) ?? ['pass'];
    const metricId =
      (flags.length === 1 ? flags[0] : flags.find((flag) => flag === 'pass')) ??
      refuse(path, `${fn} cannot decide an assertion; give it one boolean metric, or one named "pass"`);
    this.evaluators.set(fn, { service, metricId });
    return { service, metricId };
  }
}

/** The input as a judge may see it. */
export function taskOf({ sample }: Trial): Json {
  return criteriaOf(sample).judgedInput ?? sample.input;
}
