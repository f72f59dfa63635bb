import type { Criteria } from '../../../../schemas/assertion.js';
import { withoutMedia } from '../../../../schemas/images.js';
import { isObject, type Json } from '../../../../schemas/json.js';
import type { Plan } from '../../../../schemas/plan.js';
import type { CallRecord, Observation, ScoreRecord } from '../../../../schemas/record.js';
import type { Sample } from '../../../../schemas/sample.js';
import { explainCode } from '../../../views/causes.js';
import { formatConversation, readConversation } from '../../../views/conversation.js';
import { formatDuration, uncorrectedNote } from '../../../views/numbers.js';
import { ownObservations, viewPassRates } from '../../../views/pass-rates.js';
import { DROPPED } from '../../../views/samples.js';
import { paint, printableLines, printJson } from '../terminal.js';
import { planOf, printBlocks, type ResultOptions, withResults } from './client.js';

interface Trial {
  variantId: string;
  trialIndex: number;
  counted: boolean;
  execution?: CallRecord;
  score?: ScoreRecord;
  calls: CallRecord[];
}

export async function showSample(runId: string, sampleId: string, options: ResultOptions): Promise<void> {
  const [found, plan] = await withResults(
    options,
    async (results, connection) =>
      [await results.getSample({ runId, sampleId }), await planOf(connection, runId)] as const,
  );
  const sample: Sample = JSON.parse(found.sampleJson);
  const trials = found.trials.map(
    ({ variantId, trialIndex, counted, executionJson, scoreJson, callsJson }): Trial => ({
      variantId,
      trialIndex,
      counted,
      execution: executionJson && JSON.parse(executionJson),
      score: scoreJson && JSON.parse(scoreJson),
      calls: callsJson.map((text) => JSON.parse(text)),
    }),
  );
  if (options.json) return printJson({ runId, sample, counted: found.counted, trials });

  const isRepeated = trials.some(({ trialIndex }) => trialIndex > 0);
  printBlocks([
    [
      paint(
        `Sample ${sampleId}${found.counted ? '' : ', which came after the run had stopped and is not counted'}`,
        'bold',
      ),
      ...field('Input', sample.input),
      ...field('Expected', sample.expected),
    ].join('\n'),
    trials.length === 0 && 'This partial run left the sample out.',
    ...trials.map((trial) => formatTrial(trial, plan, sample, isRepeated, found.counted && !trial.counted)),
    ...viewPassRates(plan, trials).map(({ title, rates }) =>
      [paint(title, 'bold'), ...rates.flatMap(({ metricId, text }) => field(metricId, text))].join('\n'),
    ),
  ]);
}

/** A value that spans lines is indented, so that no text can pass for a label. */
function field(label: string, value: Json | undefined): string[] {
  if (value === undefined) return [];
  const conversation = readConversation(value);
  const plain = conversation ? formatConversation(conversation) : value;
  const text = printableLines(
    withoutMedia(typeof plain === 'string' ? plain : JSON.stringify(plain, null, 2)),
  );
  return [
    `  ${paint(`${label}:`, 'dim')}${text.includes('\n') ? `\n${text}`.replaceAll('\n', '\n    ') : ` ${text}`}`,
  ];
}

const explain = (code = 'unknown') => (explainCode(code) ? `${explainCode(code)} (${code})` : code);

function formatTrial(
  { variantId, trialIndex, execution, score, calls }: Trial,
  plan: Plan,
  sample: Sample,
  isRepeated: boolean,
  isDropped: boolean,
): string {
  const last = execution?.attempts.at(-1);
  const time = last?.durationMs === undefined ? '' : ` in ${formatDuration(last.durationMs)}`;
  const standing = execution
    ? `${execution.callStatus}${time}${execution.supplied ? ', as supplied' : ''}`
    : 'not run';
  return [
    paint(`${variantId}${isRepeated ? `, trial ${trialIndex + 1}` : ''}: ${standing}`, 'bold'),
    ...(isDropped ? [`  ${DROPPED}`] : []),
    ...formatErrors('Attempt', execution),
    ...field('Output', execution?.output),
    ...field('Trace', execution?.trace),
    ...ownObservations(plan, score?.observations ?? []).flatMap((observation) =>
      formatObservation(plan, observation, sample),
    ),
    ...calls.flatMap((call) => formatErrors(`${call.callId}, attempt`, call)),
  ].join('\n');
}

function formatErrors(label: string, call: CallRecord | undefined): string[] {
  return (call?.attempts ?? []).flatMap(({ attemptNumber, error }) =>
    error
      ? field(`${label} ${attemptNumber}`, explain(error.code) + (error.message ? `: ${error.message}` : ''))
      : [],
  );
}

function formatObservation(plan: Plan, observation: Observation, sample: Sample): string[] {
  const { metricId, observationStatus, value, reasonCode, evidence } = observation;
  if (observationStatus === 'not-applicable') return [];
  return [
    ...field(
      metricId + uncorrectedNote(plan, metricId),
      observationStatus === 'observed' ? value : `not scored: ${explain(reasonCode ?? observationStatus)}`,
    ),
    ...(formatAssertions(evidence?.value, sample) ?? field(`${metricId} evidence`, evidence?.value)),
  ];
}

/** The evidence lists outcomes by position: the sample's own assertions, and then the contract's. */
function formatAssertions(evidence: Json | undefined, { evaluationContext }: Sample): string[] | undefined {
  if (!isObject(evidence) || !Array.isArray(evidence.assertions)) return undefined;
  const { assertions: _, ...rest } = evidence;
  const { assertions: declared } = (evaluationContext ?? {}) as Criteria;
  return [
    ...evidence.assertions.flatMap((outcome, at) => {
      const verdict = outcome === true ? 'passed' : outcome === false ? 'FAILED' : explain(String(outcome));
      return field(`Assertion ${at + 1}`, `${verdict}  ${JSON.stringify(declared?.[at]) ?? ''}`.trimEnd());
    }),
    ...Object.entries(rest).flatMap(([label, value]) => field(label, value)),
  ];
}
