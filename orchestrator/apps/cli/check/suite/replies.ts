// What the replies to all the other checks held, against what the service declares.

import type { Usage } from '../../../../../schemas/calls.js';
import { InputError } from '../../../../../schemas/errors.js';
import { isObject, type Json } from '../../../../../schemas/json.js';
import type { Metric } from '../../../../../schemas/metric.js';
import { TRACE_VERSION, Trace } from '../../../../../schemas/trace.js';
import { createValidator } from '../../../../../schemas/validate.js';
import { checkValue } from '../../../../core/calls/observations.js';
import { compileSchema } from '../../../../core/scoring/criteria/user-schema.js';
import { readReply } from '../../../../core/scoring/judging/read-reply.js';
import { isGap } from '../../../../core/scoring/observation.js';
import { failed, type MaybeFinding, passed, untested } from './finding.js';
import { JUDGED_METRICS } from './questions.js';
import type { Answer, Subject } from './subject.js';

export const traces = createValidator(Trace);

export const fits = (schema: object | undefined, value: Json | undefined): boolean =>
  !schema || value === undefined || compileSchema(JSON.stringify(schema))(value);

const tokensOf = ({ inputTokens, outputTokens, totalTokens }: Usage = {}) =>
  [inputTokens, outputTokens, totalTokens].filter((count) => count !== undefined);

function checkPresence(
  { capabilities, successes }: Subject,
  name: 'usage' | 'providerCost' | 'trace',
  isPresent: (answer: Answer) => boolean,
): MaybeFinding {
  const declared = capabilities[name];
  const count = successes.filter(isPresent).length;
  const seen = `${count} of ${successes.length} replies had it`;
  if (declared === 'required' && count < successes.length)
    return failed(
      `It is declared "required", and only ${seen}.`,
      'Report it on every success, or declare it "optional".',
    );
  if (declared === 'unsupported' && count > 0)
    return failed(`It is declared "unsupported", and ${seen}.`, 'Declare it "optional", or leave it out.');
  return declared || count > 0 ? passed(`${seen}.`) : undefined;
}

export function checkUsage(subject: Subject): MaybeFinding {
  const usages = subject.successes.map(({ usage = {} }) => usage);
  if (
    usages.some(
      ({ inputTokens = 0, outputTokens = 0, totalTokens }) =>
        Number(totalTokens) < inputTokens + outputTokens,
    )
  )
    return failed(
      'A reply has fewer total tokens than input and output tokens.',
      'Correct totalTokens, or leave it out.',
    );
  const counts = usages.flatMap((usage) => tokensOf(usage));
  if (subject.capabilities.usage === 'required' && counts.length > 0 && !counts.some(Boolean))
    return failed(
      'Every token count is 0.',
      'Leave out what is not measured, and declare usage "unsupported".',
    );
  return checkPresence(subject, 'usage', ({ usage }) => tokensOf(usage).length > 0);
}

export function checkCost(subject: Subject): MaybeFinding {
  return checkPresence(subject, 'providerCost', ({ usage }) => usage?.providerCost !== undefined);
}

export function checkTrace(subject: Subject): MaybeFinding {
  const sent = subject.successes.flatMap(({ trace }) => (trace === undefined ? [] : [trace]));
  try {
    for (const trace of sent)
      if (isObject(trace) && trace.schemaVersion === TRACE_VERSION) traces.parse(trace, ['trace']);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return failed(
      `A trace is not the ${TRACE_VERSION} that it names: ${error.message}.`,
      'Correct those fields.',
    );
  }
  if (sent.length > 0 && !subject.capabilities.trace)
    return untested(
      'It sends traces, but declares none, so no evaluator may read them.',
      'Declare trace "optional".',
    );
  return checkPresence(subject, 'trace', ({ trace }) => trace !== undefined);
}

export function checkSchemas({ descriptor: { schemas = {} }, successes }: Subject): MaybeFinding {
  if (!schemas.output && !schemas.trace) return undefined;
  const part = (['output', 'trace'] as const).find(
    (part) => !successes.every((answer) => fits(schemas[part], answer[part])),
  );
  if (part)
    return failed(`A reply's ${part} breaks the declared schema.`, `Correct the ${part} or the schema.`);
  return passed(`All ${successes.length} replies fit.`);
}

export function checkClassification({ capabilities }: Subject): MaybeFinding {
  if (capabilities.outputClassification !== 'public') return undefined;
  return untested('Whether its outputs are safe to publish cannot be seen from outside.');
}

function isValueOf(metric: Metric, value: Json | undefined): boolean {
  const claimed = { metricId: metric.metricId, observationStatus: 'observed', value } as const;
  return checkValue(claimed, metric).observationStatus === 'observed';
}

export function checkResults({ kind, descriptor: { metrics }, successes }: Subject): MaybeFinding {
  if (kind !== 'evaluator') return undefined;
  if (!metrics)
    return untested('It describes no metrics, so each contract must.', 'Add "metrics" to Describe.');
  for (const { results = [] } of successes) {
    if (results.length > metrics.length)
      return failed('A reply has more results than there are metrics.', 'Give exactly one for each metric.');
    for (const metric of metrics) {
      const result = results.find(({ metricId }) => metricId === metric.metricId);
      if (!result)
        return failed(`A reply has no result for "${metric.metricId}".`, 'Give exactly one for each metric.');
      if ((result.resultKind ?? 'score') === 'score' && !isValueOf(metric, result.value))
        return failed(
          `The ${metric.valueType} metric "${metric.metricId}" got ${JSON.stringify(result.value)?.slice(0, 80)}.`,
          'Give a value of the declared type, within the declared scale.',
        );
    }
  }
  return passed('Each reply has one result of the right type and scale for each metric.');
}

export function checkVerdicts({ kind, successes }: Subject): MaybeFinding {
  if (kind !== 'judge') return undefined;
  const gaps = successes.flatMap(
    ({ output }) => readReply(String(output), JUDGED_METRICS, '').find(isGap) ?? [],
  );
  if (!gaps[0]) return passed(`All ${successes.length} replies are verdicts that a run can read.`);
  return failed(
    `${gaps.length} of ${successes.length} replies cannot be read: ${gaps[0].reasonCode}.`,
    'Reply with {"scores": [{"metricId", "score", "reason"}]}: a whole score from 1 to 5 for each of metricIds.',
  );
}
