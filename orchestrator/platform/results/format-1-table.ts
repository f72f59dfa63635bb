// Format 1 named no table in its receipt. Its table is built from its evidence, and kept as a view.

import { deserialize } from 'node:v8';
import { gunzipSync } from 'node:zlib';
import type { Plan } from '../../../schemas/plan.js';
import type { Report } from '../../../schemas/report.js';
import { must } from '../../core/plan/checks.js';
import type { DesignShape } from '../../core/plan/design.js';
import { Design } from '../../core/plan/design.js';
import { SampleIndexer } from '../../core/plan/sample-index.js';
import { isSequential } from '../../core/plan/stages.js';
import type { Column, RowState } from '../../core/table/column.js';
import { createTable, ScoreTable } from '../../core/table/score-table.js';
import type { Store } from '../../store/store.js';
import { readRecords } from '../runs/sources.js';
import type { Finished } from './finished.js';
import { indexLines } from './line-index.js';

export async function buildTable(store: Store, { run, plan, report }: Finished): Promise<ScoreTable> {
  const indexer = new SampleIndexer(plan);
  await indexLines(store.blobs(run.ref.tenant), run.submitted.data.datasetDigest, (line) =>
    indexer.add(JSON.parse(line)),
  );
  const table = createTable(plan, indexer.finish());
  for await (const { records } of readRecords(store, run))
    for (const { text } of records) table.add(JSON.parse(text));
  return withStop(table, plan, report);
}

function withStop(table: ScoreTable, plan: Plan, { bundles }: Report): ScoreTable {
  table.countedUnits =
    bundles.execution.sequential?.countedUnits ?? (isSequential(plan) ? table.design.unitCount : undefined);
  return table;
}

interface Cells {
  outcomes: Uint32Array;
  values: Float64Array;
  ranges: Map<number, [number, number]>;
}

interface SerializedTable extends Pick<DesignShape, 'units' | 'strata' | 'assignment'> {
  sampleIds: string[];
  outcomes: RowState[];
  calls: Cells;
  metrics: Map<string, Cells>;
}

/** The table that 0.1.0 wrote with `v8.serialize`, which is all that it kept of an erased run's scores. */
export function readSerializedTable(packed: Buffer, { plan, report }: Finished): ScoreTable {
  const { sampleIds, units, strata, assignment, outcomes, calls, metrics }: SerializedTable = deserialize(
    gunzipSync(packed),
  );
  const { seed, trials } = plan.experiment;
  const design = new Design({ seed, trials, variantCount: plan.variants.length, units, strata, assignment });
  const table = new ScoreTable({ design, sampleIds, cohorts: new Map() }, [...metrics.keys()]);
  const fill = (column: Column, cells: Cells) => {
    for (const [at, outcome] of cells.outcomes.entries())
      if (outcome > 0) column.set(at, must(outcomes[outcome]), cells.values[at], cells.ranges.get(at));
  };
  fill(table.calls, calls);
  for (const [metricId, cells] of metrics) fill(must(table.metrics.get(metricId)), cells);
  return withStop(table, plan, report);
}
