import type { Criteria } from '../../../../schemas/assertion.js';
import { isObject, type Json } from '../../../../schemas/json.js';
import type { Plan } from '../../../../schemas/plan.js';
import type { Observation } from '../../../../schemas/record.js';
import type { Sample } from '../../../../schemas/sample.js';
import { explainCode } from '../../../views/causes.js';
import { formatOf, uncorrectedNote } from '../../../views/numbers.js';
import { Badge } from '../ui/layout.js';
import { Gap } from '../ui/score-status.js';
import { asText, Fields, Folded } from '../ui/values.js';

interface Context {
  plan: Plan;
  sample: Sample;
}

export function Observations({ observations, ...context }: Context & { observations: Observation[] }) {
  return (
    <ul className="list">
      {observations.map((observation) => {
        const { metricId, observationStatus, reasonCode, value, range } = observation;
        const { score } = formatOf(context.plan, metricId);
        return (
          <li key={metricId}>
            <div className="row spread">
              <span>{metricId + uncorrectedNote(context.plan, metricId)}</span>
              <span className="end">
                {value === undefined ? (
                  <Gap status={observationStatus} code={reasonCode} />
                ) : (
                  <b>{typeof value === 'number' ? score(value) : asText(value)}</b>
                )}
                {range && <small>partly scored: could be {range.map(score).join(' to ')}</small>}
              </span>
            </div>
            <Evidence {...context} observation={observation} />
          </li>
        );
      })}
    </ul>
  );
}

/** Built-in evaluators' evidence has a known shape. That of any other is shown as it is. */
function Evidence({
  plan,
  sample,
  observation: { metricId, evidence },
}: Context & { observation: Observation }) {
  if (!evidence) return null;
  const { value } = evidence;
  const spec = plan.evaluators.find(({ metrics }) => metrics.some((own) => own.metricId === metricId))?.spec;
  if (spec?.evaluatorKind === 'criteria' && metricId === 'pass' && isObject(value)) {
    const { assertions = [], checks = [] }: Criteria = isObject(sample.evaluationContext)
      ? sample.evaluationContext
      : {};
    return (
      <>
        <Outcomes rules={[...assertions, ...(spec.assertions ?? [])]} outcomes={value.assertions} />
        <Outcomes rules={checks} outcomes={value.checks} />
        {value.judgeScores && <Folded label="Judges' scores" value={value.judgeScores} />}
      </>
    );
  }
  if (spec && 'judges' in spec && Array.isArray(value))
    return value.filter(isObject).map(({ memberId, score, reason, reasonCode }, at) => (
      <blockquote key={at}>
        <span className="muted">
          Judge {asText(memberId)} {score === undefined ? 'gave no score' : `gave ${score}`}:
        </span>{' '}
        {asText(reason ?? explainCode(String(reasonCode)) ?? reasonCode)}
      </blockquote>
    ));
  return <Folded label="Evidence" value={value} />;
}

/** Outcomes are recorded by position: true, false, or the reason that there is none. */
function Outcomes({ rules, outcomes }: { rules: object[]; outcomes?: Json }) {
  if (!Array.isArray(outcomes)) return null;
  return outcomes.map((outcome, at) => (
    <blockquote key={at} className="row spread">
      <Fields value={rules[at] ?? {}} />
      <span className="end">
        {typeof outcome === 'boolean' ? (
          <Badge tone={outcome ? 'good' : 'bad'}>{outcome ? 'met' : 'not met'}</Badge>
        ) : (
          <Gap status="unknown" code={String(outcome)} />
        )}
      </span>
    </blockquote>
  ));
}
