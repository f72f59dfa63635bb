import type { EvidenceRef } from '../../../schemas/frame.js';
import type { Plan } from '../../../schemas/plan.js';
import type { EvidenceRecord, Observation } from '../../../schemas/record.js';
import { stageOf } from '../../../schemas/record.js';
import type { Report } from '../../../schemas/report.js';
import { must } from '../../core/plan/checks.js';
import { Design } from '../../core/plan/design.js';
import { isQuantitative, metricsOf } from '../../core/plan/metrics.js';
import type { RowStatus } from '../../core/table/column.js';
import type { Store } from '../../store/store.js';
import type { StoredRun } from '../runs/documents.js';
import { indexLines, type LineIndex } from './line-index.js';

/** Raise it when the table's shape changes, and stored ones are built again. */
export const TABLE_FORMAT = 1;

export interface Outcome {
  status: RowStatus;
  code?: string;
}

/** By coordinate. `outcomes` are positions in the table's own list. */
export interface Cells {
  outcomes: Uint32Array;
  values: Float64Array;
  ranges: Map<number, [number, number]>;
}

/** A finished run's scores, and where each sample's gold is. It holds ids, codes and numbers only. */
export interface ScoreTable {
  sampleIds: string[];
  /** By sample. */
  units: Uint32Array;
  /** By unit. */
  strata?: number[];
  /** Each sample's variant, in an independent design. */
  assignment?: Uint32Array;
  /** The samples in the order in which the run took them. */
  order: Uint32Array;
  /** By sample: 0 for those that came after a sequential stop. */
  counted: Uint8Array;

  outcomes: Outcome[];
  /** The executor calls: `observed` for one that completed, with its duration as the value. */
  calls: Cells;
  metrics: Map<string, Cells>;

  lines: LineIndex;
  frames: { runId: string; ref: EvidenceRef }[];
  /** The frames with a sample's records are a linked list, latest first, that ends with -1. */
  lastLinks: Int32Array;
  links: { frames: Uint32Array; previous: Int32Array };
}

const ROW_STATUSES: Record<Observation['observationStatus'], RowStatus> = {
  observed: 'observed',
  missing: 'missing',
  invalid: 'invalid',
  'not-applicable': 'notApplicable',
  failed: 'evaluationFailed',
  'source-unavailable': 'sourceUnavailable',
};
const CALL_STATUSES = {
  completed: 'observed',
  failed: 'sourceUnavailable',
  cancelled: 'notStarted',
} as const;

/** A run's evidence also holds scores that a later run made anew, and those are not the later run's. */
export function belongsTo({ bundles }: Report, runId: string, record: EvidenceRecord): boolean {
  return bundles[stageOf(record)].runId === runId;
}

export function evidenceRunIds({ bundles }: Report): string[] {
  return [...new Set([bundles.execution.runId, bundles.evaluation.runId])];
}

/** Streams the dataset and the evidence, once each. */
export async function buildScoreTable(
  store: Store,
  { ref: { tenant }, submitted }: StoredRun,
  plan: Plan,
  report: Report,
): Promise<ScoreTable> {
  const variantIds = plan.variants.map(({ variantId }) => variantId);
  const design = new Design(plan.experiment, variantIds, plan.dataset.sampleCount);
  const sampleIds: string[] = [];
  const lines = await indexLines(store.blobs(tenant), submitted.data.datasetDigest, (line) => {
    const sample = JSON.parse(line);
    design.add(sample, sampleIds.length);
    sampleIds.push(sample.sampleId);
  });
  design.close();

  const scores = new ScoreCollector(plan, design.coordinateCount);
  const frames: ScoreTable['frames'] = [];
  const lastLinks = new Int32Array(design.sampleCount).fill(-1);
  const links = { frames: [] as number[], previous: [] as number[] };
  for (const runId of evidenceRunIds(report)) {
    for await (const { evidence, records } of store.run(tenant, runId).history()) {
      if (!evidence) continue;
      const frame = frames.push({ runId, ref: evidence }) - 1;
      for (const { text } of records) {
        const record: EvidenceRecord = JSON.parse(text);
        if (!belongsTo(report, runId, record)) continue;
        scores.add(record);
        const { sample } = design.locate(record.coordinate);
        const last = must(lastLinks[sample]);
        if (last >= 0 && links.frames[last] === frame) continue;
        links.previous.push(last);
        lastLinks[sample] = links.frames.push(frame) - 1;
      }
    }
  }
  return {
    sampleIds,
    ...layOut(design, report),
    outcomes: scores.outcomes,
    calls: scores.calls,
    metrics: scores.metrics,
    lines,
    frames,
    lastLinks,
    links: { frames: Uint32Array.from(links.frames), previous: Int32Array.from(links.previous) },
  };
}

function layOut(
  design: Design,
  { bundles: { execution } }: Report,
): Pick<ScoreTable, 'units' | 'strata' | 'assignment' | 'order' | 'counted'> {
  const { sampleCount, unitCount, strata } = design;
  const { countedUnits = unitCount } = execution.sequential ?? {};
  const [units, order] = [new Uint32Array(sampleCount), new Uint32Array(sampleCount)];
  const counted = new Uint8Array(sampleCount);
  let taken = 0;
  for (const [position, unit] of design.unitOrder(execution.sequential !== undefined).entries()) {
    for (const sample of design.samplesOf(unit)) {
      units[sample] = unit;
      counted[sample] = Number(position < countedUnits);
      order[taken++] = sample;
    }
  }
  const variants = Array.from({ length: design.variantCount }, (_, variant) => variant);
  const assignment =
    design.trialCount === design.coordinateCount
      ? undefined
      : units.map((_, sample) => variants.findIndex((variant) => design.runs(sample, variant)));
  return { units, strata, assignment, order, counted };
}

class ScoreCollector {
  readonly outcomes: Outcome[] = [{ status: 'notStarted' }];
  readonly calls: Cells;
  readonly metrics: Map<string, Cells>;
  private readonly positions = new Map<string, number>();

  constructor(plan: Plan, size: number) {
    const cells = (): Cells => ({
      outcomes: new Uint32Array(size),
      values: new Float64Array(size),
      ranges: new Map(),
    });
    this.calls = cells();
    this.metrics = new Map(
      metricsOf(plan)
        .filter(isQuantitative)
        .map(({ metricId }) => [metricId, cells()]),
    );
  }

  /** A later attempt at a call replaces an earlier one. */
  add(record: EvidenceRecord): void {
    const { coordinate } = record;
    if (record.recordKind === 'score') {
      for (const {
        metricId,
        observationStatus,
        sawOutput,
        reasonCode,
        value,
        range,
      } of record.observations) {
        const cells = this.metrics.get(metricId);
        if (!cells) continue;
        const isObserved = observationStatus === 'observed';
        const code = isObserved ? undefined : (reasonCode ?? observationStatus);
        cells.outcomes[coordinate] = this.positionOf(
          sawOutput ? 'declined' : ROW_STATUSES[observationStatus],
          code,
        );
        if (isObserved) cells.values[coordinate] = Number(value);
        if (range) cells.ranges.set(coordinate, range);
      }
    } else if (record.stage === 'execution') {
      const { durationMs, error } = must(record.attempts.at(-1));
      const code = record.callStatus === 'completed' ? undefined : (error?.code ?? record.callStatus);
      this.calls.outcomes[coordinate] = this.positionOf(CALL_STATUSES[record.callStatus], code);
      this.calls.values[coordinate] = durationMs;
    }
  }

  private positionOf(status: RowStatus, code: string | undefined): number {
    const key = code === undefined ? status : `${status} ${code}`;
    if (!this.positions.has(key)) this.positions.set(key, this.outcomes.push({ status, code }) - 1);
    return must(this.positions.get(key));
  }
}
