// Two comparable runs, dressed as one run with two variants, so that the Core's own analysis applies.
import type { Plan } from '../../../schemas/plan.js';
import type { AnalysisResult } from '../../../schemas/report.js';
import { analyze } from '../../core/analysis/analyze.js';
import { type Measured, measured } from '../../core/analysis/measured.js';
import { UnitReader } from '../../core/analysis/readings.js';
import { must } from '../../core/plan/checks.js';
import { Design } from '../../core/plan/design.js';
import { isSequential } from '../../core/plan/stages.js';
import { mean } from '../../core/statistics/mean.js';
import type { Rows } from '../../core/table/column.js';
import { systemRuntime } from '../runtime/runtime.js';
import type { ScoreMetric } from './metrics.js';
import type { Result } from './result.js';
import { coordinateOf, isAssigned, Scores } from './scores.js';

const SIDES = ['left', 'right'];

export interface Arm {
  result: Result;
  variant: number;
}

export interface PairedDifference {
  difference: AnalysisResult;
  leftMean?: number;
  rightMean?: number;
}

export class Pairing {
  private readonly data: Measured;

  /** Comparable runs have the same samples, units, strata, trials and seed, so either can stand for both. */
  constructor(left: Result, right: Result) {
    const { plan, table } = right;
    const stratumKey = table.strata && '/executionContext';
    const experiment: Plan['experiment'] = {
      ...plan.experiment,
      repeatedRows: undefined,
      sampling: { samplingKind: 'paired', clusterKey: '/input', stratumKey },
    };
    const design = new Design(experiment, SIDES, table.sampleIds.length);
    for (const [sample, unit] of table.units.entries())
      design.add({ sampleId: '', input: unit, executionContext: table.strata?.[unit] }, sample);
    design.close();

    // The earlier of two stopping times is a stopping time, and both runs took their units in one order.
    const stops = [left, right].flatMap(
      ({ plan: own, report }) =>
        report.bundles.execution.sequential?.countedUnits ?? (isSequential(own) ? design.unitCount : []),
    );
    const sequential = { countedUnits: Math.min(...stops), totalUnits: design.unitCount };
    const variants = SIDES.map((variantId) => ({ ...must(plan.variants[0]), variantId }));
    this.data = measured(
      {
        plan: { ...plan, experiment, variants },
        planDigest: '',
        design,
        samples: [],
        cohorts: new Map(),
        workspaces: new Set(),
        executors: [],
        scorers: [],
        host: {},
      },
      new Map(),
      stops.length > 0 ? { sequential } : {},
    );
  }

  /** Right minus left. */
  async difference(arms: [left: Arm, right: Arm], metric: ScoreMetric): Promise<PairedDifference> {
    const { metricId } = metric;
    const { sealed: base, units } = this.data;
    const comparison = { comparisonId: 'runs', treatmentVariantId: 'right', metricId };
    const plan: Plan = {
      ...base.plan,
      evaluators: [{ ...must(base.plan.evaluators[0]), metrics: [metric] }],
      comparisons: [
        {
          comparisonId: 'runs',
          controlVariantId: 'left',
          treatmentVariantIds: ['right'],
          metricIds: [metricId],
        },
      ],
      analyses: [
        {
          analysisKind: 'comparison-interval',
          analysisId: 'runs',
          ...comparison,
          confidence: { level: 0.95 },
        },
      ],
    };
    const sealed = { ...base, plan };
    const columns = new Map([[metricId, joinRows(sealed.design, arms, metric)]]);
    const difference = must((await analyze({ ...this.data, sealed, columns }, systemRuntime)).runs);

    const reader = new UnitReader(sealed, columns, { metricId, cohortFilter: undefined });
    const [lefts, rights]: [number[], number[]] = [[], []];
    for (const unit of units) {
      const [before, after] = reader.readPair(sealed.design.samplesOf(unit), 0, 1) ?? [];
      if (!before || !after || Number.isNaN(before.observed)) continue;
      lefts.push(before.observed);
      rights.push(after.observed);
    }
    return lefts.length > 0 ? { difference, leftMean: mean(lefts), rightMean: mean(rights) } : { difference };
  }
}

function joinRows(design: Design, arms: Arm[], metric: ScoreMetric): Rows {
  const sides = arms.map((arm) => ({ ...arm, rows: new Scores(arm.result, metric).rows }));
  const locate = (joined: number) => {
    const { sample, trial, variant: side } = design.locate(joined);
    const { result, variant, rows } = must(sides[side]);
    return {
      rows,
      at: coordinateOf(result, sample, trial, variant),
      isRun: isAssigned(result.table, sample, variant),
    };
  };
  return {
    status(joined) {
      const { rows, at, isRun } = locate(joined);
      return isRun ? rows.status(at) : 'notApplicable';
    },
    value(joined) {
      const { rows, at } = locate(joined);
      return rows.value(at);
    },
    range(joined) {
      const { rows, at } = locate(joined);
      return rows.range(at);
    },
  };
}
