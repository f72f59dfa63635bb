import type { AnalysisSpec, DecisionSpec } from '../../../../schemas/analysis.js';
import type { AnalysisResult } from '../../../../schemas/report.js';
import { type Criterion, type Range, standingOf } from '../../../core/analysis/standing.js';
import { INTERVAL_HEADING, viewResult } from '../../../views/estimate.js';
import { nameOf } from '../../../views/numbers.js';
import { isWorse, listAnalyses } from '../../../views/scores.js';
import { IntervalChart, isWidened, WORST_CASE_LEGEND } from '../charts/interval.js';
import { Capped } from '../ui/capped.js';
import { Badge, Card, dotted, Table, type Tone } from '../ui/layout.js';
import { ToSamples } from './links.js';
import type { Reported } from './run-data.js';

const OPEN_ROWS = 12;

interface Rule {
  thresholds: number[];
  margin?: Range;
  /** In a family, what this member must stay within. */
  criterion?: Criterion;
}

function ruleOf(decision: DecisionSpec | undefined, analysisId: string): Rule | undefined {
  if (decision?.decisionKind === 'comparison-family') {
    const criterion = decision.criteria.find((each) => each.analysisId === analysisId);
    if (!criterion) return undefined;
    const { minimumEffect: lower = -Infinity, maximumEffect: upper = Infinity } = criterion;
    return { thresholds: [lower, upper].filter(Number.isFinite), criterion };
  }
  if (decision?.decisionKind !== 'analysis' || decision.analysisId !== analysisId) return undefined;
  const { threshold = 0, equivalence = 0 } = decision;
  return {
    thresholds: [threshold],
    margin: { lower: threshold - equivalence, upper: threshold + equivalence },
  };
}

/** Only what decided the run takes its colour: in a blocked family, the criteria that were broken.
 * Anything else that got worse is amber. */
function toneOf(verdict: Tone, rule: Rule | undefined, result: AnalysisResult): Tone {
  if (!rule) return isWorse(result) ? 'unsure' : 'plain';
  if (verdict !== 'bad' || !rule.criterion) return verdict;
  return standingOf(rule.criterion, result.worstCase) === 'broken' ? 'bad' : 'plain';
}

export function Forest({ plan, report, tone }: Reported & { tone: Tone }) {
  const decision = plan.partial ? undefined : plan.decision;
  const rows = listAnalyses(plan, report)
    .map((row) => ({ ...row, rule: ruleOf(decision, row.analysisId) }))
    .filter(({ result, rule }) => rule || result.controlVariantId !== undefined)
    .sort((a, b) => Number(!a.rule) - Number(!b.rule));
  if (rows.length === 0) return null;
  const note = dotted(
    'Bar: interval',
    rows.some(({ rule }) => rule) && 'dashed: threshold',
    rows.some(({ rule }) => rule?.margin && rule.margin.lower < rule.margin.upper) && 'band: margin',
    rows.some(({ result }) => isWidened(viewResult(plan, result).plot)) && WORST_CASE_LEGEND,
  );
  return (
    <Card title="Estimates" note={note}>
      <Capped items={rows} shown={OPEN_ROWS} noun="estimate">
        {(some) => (
          <Table stacked headings={['Metric', '', '>Estimate', `>${INTERVAL_HEADING}`]}>
            {some.map((row) => (
              <Row key={row.analysisId} {...{ plan, report, tone }} {...row} />
            ))}
          </Table>
        )}
      </Capped>
    </Card>
  );
}

interface RowProps extends Reported {
  tone: Tone;
  analysisId: string;
  spec: AnalysisSpec;
  result: AnalysisResult;
  rule?: Rule;
}

function Row({ plan, report, tone, analysisId, spec, result, rule }: RowProps) {
  const { metricId, variantId, controlVariantId, direction } = result;
  const { value, interval, plot } = viewResult(plan, result);
  const name = nameOf(plan, metricId);
  const isDifference = controlVariantId !== undefined;
  const peers = Object.values(report.analyses).filter(
    (peer) => isDifference && peer.controlVariantId !== undefined && peer.metricId === metricId,
  );
  const scope = {
    metric: metricId,
    analysis: spec.cohortFilter && spec.analysisId,
    treatment: variantId,
    control: controlVariantId,
  };
  return (
    <tr className={toneOf(tone, rule, result)}>
      <td className="name">
        <b>
          <ToSamples scope={scope}>{name}</ToSamples>
        </b>{' '}
        {!rule && isWorse(result) && <Badge tone="unsure">worse</Badge>}
        <small>
          {dotted(
            isDifference ? `${variantId} vs ${controlVariantId}` : variantId,
            spec.cohortFilter && `some cohorts only (${analysisId})`,
            direction === 'lower-is-better' && 'lower is better',
            rule && 'decides',
          )}
        </small>
      </td>
      <td className="plot">
        {plot.estimate !== undefined && (
          <IntervalChart
            label={`The estimate and interval of ${analysisId}`}
            {...plot}
            alongside={peers.map((peer) => peer.worstCase)}
            centre={isDifference ? 0 : (rule?.thresholds[0] ?? 0)}
            thresholds={rule?.thresholds}
            margin={rule?.margin}
          />
        )}
      </td>
      <td className="number">
        <b>{value}</b>
      </td>
      <td className="end">{interval}</td>
    </tr>
  );
}
