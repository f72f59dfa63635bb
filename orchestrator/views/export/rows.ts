// JSONL and CSV: one row for each sample, variant and trial.
import { stringify } from 'csv-stringify/sync';
import { must } from '../../core/plan/checks.js';
import { isQuantitative, metricsOf } from '../../core/plan/metrics.js';
import { scoreMetrics } from '../../platform/results/metrics.js';
import type { Result } from '../../platform/results/result.js';
import { Scores } from '../../platform/results/scores.js';
import { type Gold, textOf } from './writer.js';

const ROWS_AT_ONCE = 256;
// Every text is quoted, or a spreadsheet that splits at ";" would find a formula in the middle of one.
const CSV = { quoted_string: true, escape_formulas: true, cast: { boolean: String } };

async function* batchesOf(result: Result, gold?: Gold) {
  const { plan, table } = result;
  const metrics = scoreMetrics(plan).map((metric) => ({ ...metric, scores: new Scores(result, metric) }));

  function rowOf(sample: number, variant: number, trialIndex: number) {
    const coordinate = table.design.coordinate(sample, trialIndex, variant);
    const { status, code } = table.calls.state(coordinate);
    const callStatus =
      status === 'observed'
        ? 'completed'
        : status !== 'notStarted'
          ? 'failed'
          : code
            ? 'cancelled'
            : 'not-run';
    return {
      sampleId: must(table.sampleIds[sample]),
      variantId: must(plan.variants[variant]).variantId,
      trialIndex,
      counted: table.counts(sample),
      callStatus,
      errorCode: code,
      durationMs: callStatus === 'not-run' ? undefined : table.calls.values[coordinate],
      scores: metrics.map(({ metricId, scores }) => {
        const { status, value, code } = scores.of(sample, variant, trialIndex);
        return [metricId, { status, value, code }] as const;
      }),
    };
  }

  let batch = [];
  for (const sample of table.sampleOrder()) {
    const own = gold && (await gold(sample));
    let at = 0;
    for (const variant of plan.variants.keys()) {
      if (!table.design.runs(sample, variant)) continue;
      for (let trial = 0; trial < plan.experiment.trials; trial++)
        batch.push({ row: rowOf(sample, variant, trial), sample: own?.sample, evidence: own?.trials[at++] });
    }
    if (!gold && batch.length < ROWS_AT_ONCE) continue;
    yield batch;
    batch = [];
  }
  yield batch;
}

export async function* writeJsonl(result: Result, gold?: Gold): AsyncGenerator<string> {
  for await (const batch of batchesOf(result, gold)) {
    const lines = batch.map(({ row, sample, evidence }) => {
      const line = {
        ...row,
        scores: Object.fromEntries(row.scores),
        input: sample?.input,
        expected: sample?.expected,
        output: evidence?.execution?.output,
        trace: evidence?.execution?.trace,
        observations: evidence?.score?.observations,
      };
      return `${JSON.stringify(line)}\n`;
    });
    yield lines.join('');
  }
}

export async function* writeCsv(result: Result, gold?: Gold): AsyncGenerator<string> {
  const textMetricIds = metricsOf(result.plan)
    .filter((metric) => !isQuantitative(metric))
    .map(({ metricId }) => metricId);
  const headings = [
    ...['sampleId', 'variantId', 'trialIndex', 'counted', 'callStatus', 'errorCode', 'durationMs'],
    ...scoreMetrics(result.plan).flatMap(({ metricId }) =>
      ['value', 'status', 'code'].map((part) => `${metricId}.${part}`),
    ),
    ...(gold ? [...textMetricIds.map((metricId) => `${metricId}.value`), 'input', 'expected', 'output'] : []),
  ];
  yield stringify([headings], CSV);
  for await (const batch of batchesOf(result, gold)) {
    const rows = batch.map(({ row: { scores, ...fields }, sample, evidence }) => {
      const cells = [
        ...Object.values(fields),
        ...scores.flatMap(([, { value, status, code }]) => [value, status, code]),
      ];
      if (!sample) return cells;
      const texts = textMetricIds.map(
        (id) => evidence?.score?.observations.find(({ metricId }) => metricId === id)?.value,
      );
      return [
        ...cells,
        ...[...texts, sample.input, sample.expected, evidence?.execution?.output].map(textOf),
      ];
    });
    yield stringify(rows, CSV);
  }
}
