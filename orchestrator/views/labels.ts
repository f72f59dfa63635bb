// What a result says of people's labels, and of a judge that has none.

import type { LabelSummary } from '../../schemas/labels.js';
import type { Plan } from '../../schemas/plan.js';
import type { AnalysisResult, Report } from '../../schemas/report.js';
import { decidingQuestions } from '../core/analysis/questions.js';
import { labelledMetric } from '../core/labels/items.js';
import { must } from '../core/plan/checks.js';
import { decidesOnLabels } from '../core/plan/labels.js';
import { isSequential } from '../core/plan/stages.js';
import { unitOf } from './coverage.js';
import { viewEstimate } from './estimate.js';
import { countOf, formatCount, formatOf } from './numbers.js';
import { listAnalyses } from './scores.js';
import type { TallyView } from './tallies.js';

type Table = Pick<TallyView, 'title' | 'headings' | 'rows'>;
type Agreement = NonNullable<LabelSummary['agreement']>;

const SHOWN_DISAGREEMENTS = 5;

/** For under the verdict. */
export function explainLabels(plan: Plan, report: Report): string[] {
  const { labels, runId } = report;
  if (!labels) return explainUnchecked(plan, report);
  const { itemCount, labelledItemCount, unusedCount, agreement } = labels;
  const lacking = itemCount - labelledItemCount;
  const looks = plan.labelSources?.earlierLooks ?? [];
  return [
    ...(agreement ? [explainBias(plan, labels, agreement)] : []),
    lacking > 0 &&
      `${formatCount(lacking)} of the ${countOf(itemCount, 'drawn item')} ${lacking === 1 ? 'has' : 'have'} no label${labelledItemCount > 0 ? ', and each counts as missing' : ' yet'}. Label in the console, or with: evalmesh labels export ${runId} --output labels.csv`,
    lacking > 0 &&
      unusedCount > 0 &&
      `${countOf(unusedCount, 'earlier label')} went unused: a label is for one output and criterion, and a changed judge or dataset gets a new draw.`,
    looks.length > 0 &&
      `This is a second look, after run ${looks.join(' and run ')} with other labels. Each look adds to the chance of a wrong verdict.`,
    ...explainUnchecked(plan, report),
  ].filter((sentence) => sentence !== false);
}

function explainBias(
  plan: Plan,
  { labelledItemCount }: LabelSummary,
  { share, kappa, bias }: Agreement,
): string {
  const { metricId } = must(plan.labels);
  const { difference, unit } = formatOf(plan, metricId);
  const gaps = bias.map(({ variantId, mean }) =>
    Math.abs(mean) < 1e-9
      ? `${variantId} the same as people did`
      : `${variantId} ${difference(Math.abs(mean)).replace('+', '')}${unit} ${mean > 0 ? 'higher' : 'lower'} than people did`,
  );
  const agreed = `They agreed on ${(100 * share).toFixed(1)}%${kappa === undefined ? '' : ` (kappa ${kappa.toFixed(2)})`}.`;
  return `${metricId} is corrected by ${countOf(labelledItemCount, 'labelled item')}. On those, the judge scored ${gaps.join(', and ')}. ${agreed}`;
}

function explainUnchecked(plan: Plan, { decision }: Report): string[] {
  if (decision?.decisionStatus !== 'decided') return [];
  const deciding = decidingQuestions(plan).flatMap(
    ({ metricId, components }) => components?.map(({ metric }) => metric.metricId) ?? metricId,
  );
  const [unchecked] = plan.evaluators
    .filter(({ runtimes }) => runtimes.some(({ serviceKind }) => serviceKind === 'judge'))
    .flatMap(({ metrics }) => metrics.map(({ metricId }) => metricId))
    .filter((metricId) => deciding.includes(metricId) && metricId !== plan.labels?.metricId);
  if (!unchecked) return [];
  const also = isSequential(plan) ? ' and "stopping: fixed"' : '';
  return [
    `This rests on a judge that nobody has checked. To check it, add "labels: { metricId: ${unchecked}, count: 100 }"${also}, and run with --from.`,
  ];
}

/** Why the labels leave a question open, and what would settle it. Undefined if the decision does not rest on them. */
export function adviseOnLabels(plan: Plan, { decision, labels }: Report): string | undefined {
  if (!labels || !decidesOnLabels(plan)) return undefined;
  if (labels.labelledItemCount < labels.itemCount) return 'More of the drawn items need a label.';
  const more = decision?.additionalLabelsNeeded;
  if (decision?.reasonCodes.includes('decision-missing-data')) return undefined;
  if (more === undefined)
    return 'At this estimate, more labels alone would not settle it. Add samples, or give the decision a margin.';
  const samples = decision?.additionalUnitsNeeded;
  const also = samples ? ` Another criterion needs about ${countOf(samples, `more ${unitOf(plan)}`)}.` : '';
  return `Labels for about ${countOf(more, `more ${unitOf(plan)}`)} would settle it, if the estimate holds: raise labels.count to ${labels.unitCount + more}.${also}`;
}

/** Each analysis of the labelled metric: by the judge alone, by the labels alone, and corrected. */
export function viewCorrections(plan: Plan, report: Report) {
  return listAnalyses(plan, report).flatMap(({ analysisId, spec, result }) => {
    const { metricId, variantId, controlVariantId, confidenceLevel, labels } = result;
    if (!labels) return [];
    const view = ({ estimate, lower, upper }: Partial<AnalysisResult> = {}) =>
      viewEstimate(
        plan,
        { metricId, isDifference: controlVariantId !== undefined },
        { estimate, lower, upper, worstCaseLower: lower, worstCaseUpper: upper, confidenceLevel },
      );
    const name = controlVariantId === undefined ? must(variantId) : `${variantId} vs ${controlVariantId}`;
    return {
      label: spec.cohortFilter ? `${name} (${analysisId})` : name,
      isDifference: controlVariantId !== undefined,
      estimates: {
        'Judge alone': view(labels.judge),
        'Labels alone': view(labels.people),
        Corrected: view(result),
      },
    };
  });
}

/** The estimates side by side, the confusion matrix, and the first few disagreements. */
export function viewLabelTables(plan: Plan, report: Report): Table[] {
  const corrections = viewCorrections(plan, report);
  const [first] = corrections;
  const estimates = first && {
    title: `${plan.labels?.metricId}: the judge against people`,
    headings: ['Variant', ...Object.keys(first.estimates)],
    rows: corrections.map(({ label, estimates: own }) => [
      label,
      ...Object.values(own).map(({ value, interval }) => (interval ? `${value} (${interval})` : value)),
    ]),
  };
  const agreement = report.labels?.agreement;
  return [
    estimates,
    agreement && viewLabelConfusion(plan, agreement),
    agreement && viewDisagreements(plan, agreement, SHOWN_DISAGREEMENTS),
  ].filter((view) => view !== undefined);
}

function wordOf(plan: Plan, value: number): string {
  const { valueType, pairwise } = labelledMetric(plan);
  const words: Record<number, string> = pairwise
    ? { [-1]: 'loss', 0: 'tie', 1: 'win' }
    : valueType === 'boolean'
      ? ['no', 'yes']
      : {};
  return words[value] ?? String(Number(value.toPrecision(3)));
}

export function viewLabelConfusion(plan: Plan, { confusion, trials }: Agreement): Table {
  const levels = [...new Set(confusion.flatMap(({ judge, people }) => [judge, people]))].sort(
    (a, b) => a - b,
  );
  const countAt = (people: number, judge: number) =>
    confusion.find((cell) => cell.people === people && cell.judge === judge)?.count ?? 0;
  return {
    title: `${plan.labels?.metricId}: what the judge said of ${countOf(trials, 'labelled trial')}`,
    headings: ['People said', ...levels.map((level) => `>${wordOf(plan, level)}`)],
    rows: levels.map((people) => [
      wordOf(plan, people),
      ...levels.map((judge) => formatCount(countAt(people, judge))),
    ]),
  };
}

export function viewDisagreements(plan: Plan, agreement: Agreement, limit = Infinity): Table | undefined {
  const shown = agreement.disagreements.slice(0, limit);
  if (shown.length === 0) return undefined;
  const total = Math.round(agreement.trials * (1 - agreement.share));
  return {
    title: `Where they disagree${shown.length < total ? `: ${shown.length} of ${countOf(total, 'trial')}` : ''}`,
    headings: ['Sample', 'Variant', '>Judge', '>People'],
    rows: shown.map(({ sampleId, variantId, trialIndex, judge, people }) => [
      sampleId,
      plan.experiment.trials > 1 ? `${variantId}, trial ${trialIndex + 1}` : variantId,
      wordOf(plan, judge),
      wordOf(plan, people),
    ]),
  };
}
