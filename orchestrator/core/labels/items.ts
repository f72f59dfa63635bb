// An item is what a labeller is shown. Its id digests exactly that, so a label never passes to another output.

import { digestJson, type JsonObject, resolvePointer } from '../../../schemas/json.js';
import type { SealedMetric } from '../../../schemas/metric.js';
import type { Plan } from '../../../schemas/plan.js';
import type { CallRecord } from '../../../schemas/record.js';
import type { Sample } from '../../../schemas/sample.js';
import { must } from '../plan/checks.js';
import { boundsOf, metricsOf } from '../plan/metrics.js';
import { withParsedOutput } from '../scoring/parse-output.js';
import type { ScoreTable } from '../table/score-table.js';

export interface Item {
  itemId: string;
  /** The trial that its label scores. */
  coordinate: number;
  /** The trials whose outputs are shown: that one or, for a preference, it and its control in a blind order. */
  shown: number[];
}

export const labelledMetric = (plan: Plan): SealedMetric =>
  must(metricsOf(plan).find(({ metricId }) => metricId === plan.labels?.metricId));

/** The part of an execution that is shown. Undefined if there is nothing to label. */
export function answerOf({ labels }: Plan, execution: CallRecord) {
  if (execution.callStatus !== 'completed' || execution.conversation?.unfinished) return undefined;
  const { outputPointer, showsTrace } = must(labels);
  // The rest of an output may name its model.
  const output = outputPointer
    ? resolvePointer(withParsedOutput(execution).output, outputPointer)
    : execution.output;
  if (outputPointer && output === undefined) return undefined;
  return { output, trace: showsTrace ? execution.trace : undefined };
}

/** The part of a sample that is shown. */
export function questionOf({ input, expected, executionContext, evaluationContext }: Sample) {
  const context: JsonObject = {
    ...(executionContext !== undefined && { executionContext }),
    ...(evaluationContext !== undefined && { evaluationContext }),
  };
  return { input, expected, context: Object.keys(context).length > 0 ? context : undefined };
}

/** `answers` has the digest of each trial's answer, by coordinate. */
export function itemsOf(
  plan: Plan,
  table: ScoreTable,
  sample: Sample,
  index: number,
  answers: ReadonlyMap<number, string>,
): Item[] {
  const metric = labelledMetric(plan);
  const [{ design }, judged] = [table, table.rowsOf(metric)];
  const question = digestJson({
    ...questionOf(sample),
    criterion: plan.labels?.criterion,
    scale: boundsOf(metric),
  });
  const items: Item[] = [];
  const [first, end] = [design.coordinate(index, 0, 0), design.coordinate(index + 1, 0, 0)];
  for (let coordinate = first; coordinate < end; coordinate++) {
    if (['notApplicable', 'declined'].includes(judged.status(coordinate))) continue;
    const control = coordinate - (coordinate % design.variantCount);
    const sides = metric.pairwise ? [coordinate, control] : [coordinate];
    // Equal answers tie, and nobody is asked to say so.
    if (new Set(sides.flatMap((side) => answers.get(side) ?? [])).size < sides.length) continue;
    const lotOf = (side: number) => digestJson([question, answers.get(side)]);
    const shown = sides.sort((a, b) => (lotOf(a) < lotOf(b) ? -1 : 1));
    // The letter stops a spreadsheet from reading it as a number.
    items.push({ itemId: `i${digestJson(shown.map(lotOf)).slice(-16)}`, coordinate, shown });
  }
  return items;
}
