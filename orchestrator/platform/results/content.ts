// Previews and searches of a run's inputs and outputs. They are gold, so each is journalled first.

import { refuse } from '../../../schemas/errors.js';
import { historyOf } from '../../../schemas/history.js';
import { withoutMedia } from '../../../schemas/images.js';
import { isObject, type Json } from '../../../schemas/json.js';
import type { EvidenceRecord } from '../../../schemas/record.js';
import { isExecution } from '../../../schemas/record.js';
import type { Sample } from '../../../schemas/sample.js';
import { assertKnown, must } from '../../core/plan/checks.js';
import { metricsOf } from '../../core/plan/metrics.js';
import type { ScoreTable } from '../../core/table/score-table.js';
import type { Store } from '../../store/store.js';
import { readRecords } from '../runs/sources.js';
import { EvidenceReader, journalRead } from './evidence.js';
import { indexLines, readLines } from './line-index.js';
import { findSample, type Result } from './result.js';
import type { ContentSearch } from './samples.js';

const PREVIEW_LENGTH = 160;
const MAX_PREVIEWS = 1000;

export async function previewSamples(store: Store, result: Result, actor: string, sampleIds: string[]) {
  const { run, plan, table } = result;
  if (sampleIds.length > MAX_PREVIEWS)
    refuse(['sampleIds'], `names ${sampleIds.length} samples; ask for at most ${MAX_PREVIEWS}`, 'too-large');
  const samples = sampleIds.map((sampleId) => findSample(result, sampleId)).sort((a, b) => a - b);
  const reader = await EvidenceReader.open(store, result, actor, 'preview');
  const previews = new Map<string, Awaited<ReturnType<typeof previewOf>>>();
  async function previewOf(sample: number, { sampleId, input }: Sample) {
    const trials = await reader.trials(sample);
    const outputs = plan.variants.flatMap(({ variantId }, at) => {
      const first = trials.find(
        ({ variant, execution }) => variant === at && execution?.output !== undefined,
      );
      return first ? { variantId, text: startOf(must(first.execution?.output)) } : [];
    });
    return { sampleId, input: startOf(input), outputs };
  }
  for await (const [sample, line] of readLines(store.blobs(run.ref.tenant), reader.locations.lines, samples))
    previews.set(must(table.sampleIds[sample]), await previewOf(sample, JSON.parse(line)));
  return { previews: sampleIds.map((sampleId) => must(previews.get(sampleId))) };
}

/** Without JSON's quotes and escapes, so that a text is found as it reads. */
function wordsOf(value: Json, isInner = false): string {
  if (Array.isArray(value)) return `[${value.map((item) => wordsOf(item, true)).join(', ')}]`;
  if (!isObject(value)) return String(value);
  const fields = Object.entries(value)
    .map(([name, field]) => `${name}: ${wordsOf(field, true)}`)
    .join(', ');
  return isInner || !fields ? `{${fields}}` : fields;
}

/** One line, which is the same in a preview and in a search. */
const lineOf = (value: Json) => withoutMedia(wordsOf(value)).replace(/\s+/g, ' ');
const contains = (value: Json, needle: string) => lineOf(value).toLowerCase().includes(needle);

/** Conversations tend to start alike, so theirs is the last thing said. */
function startOf(value: Json): string {
  const last = historyOf(value)?.at(-1);
  const line = lineOf(last ? last.content || last : value).trim();
  return line.length > PREVIEW_LENGTH ? `${line.slice(0, PREVIEW_LENGTH - 1).toWellFormed()}…` : line;
}

/** Each table's latest search of each kind, which is what paging and stepping ask for again. */
const searches = new WeakMap<ScoreTable, Map<string, { key: string; found: Uint8Array }>>();

export function createContentSearch(
  store: Store,
  result: Result,
  actor: string,
  signal: AbortSignal,
): ContentSearch {
  const { run, plan, table } = result;
  const { design } = table;

  async function search(kind: string, key: string, find: () => Promise<Uint8Array>): Promise<Uint8Array> {
    await journalRead(store, result, actor, 'search');
    const known = searches.get(table) ?? new Map<string, { key: string; found: Uint8Array }>();
    const latest = known.get(kind);
    const found = latest?.key === key ? latest.found : await find();
    searches.set(table, known.set(kind, { key, found }));
    return found;
  }

  /** By coordinate. A later record replaces an earlier one, unless `test` passes over it. */
  async function testRecords(test: (record: EvidenceRecord) => boolean | undefined): Promise<Uint8Array> {
    const found = new Uint8Array(design.coordinateCount);
    for await (const { records } of readRecords(store, run)) {
      signal.throwIfAborted();
      for (const { text } of records) {
        const record: EvidenceRecord = JSON.parse(text);
        found[record.coordinate] = Number(test(record) ?? found[record.coordinate]);
      }
    }
    return found;
  }

  return {
    findText: (text) =>
      search('text', text, async () => {
        const needle = text.replace(/\s+/g, ' ');
        const found = new Uint8Array(design.sampleCount);
        let sample = 0;
        await indexLines(store.blobs(run.ref.tenant), run.submitted.data.datasetDigest, (line) => {
          signal.throwIfAborted();
          found[sample++] = Number(contains((JSON.parse(line) as Sample).input, needle));
        });
        const outputs = await testRecords((record) =>
          record.recordKind === 'call' && isExecution(record)
            ? record.output !== undefined && contains(record.output, needle)
            : undefined,
        );
        for (const [coordinate, has] of outputs.entries())
          if (has) found[design.locate(coordinate).sample] = 1;
        return found;
      }),

    findCell(metricId, { expected, predicted }) {
      const { classes } = metricsOf(plan).find((metric) => metric.metricId === metricId) ?? {};
      if (!classes) refuse(['trials', 'confusion'], "needs a classifier's accuracy as the metric");
      assertKnown(expected, classes, 'class', ['trials', 'confusion', 'expected']);
      if (predicted) assertKnown(predicted, classes, 'class', ['trials', 'confusion', 'predicted']);
      const cell = [expected, predicted].flatMap((name) => (name === undefined ? [] : classes.indexOf(name)));
      return search('cell', `${cell} ${metricId}`, () =>
        testRecords((record) => {
          if (record.recordKind !== 'score') return undefined;
          const { observationStatus, tally } =
            record.observations.find((own) => own.metricId === metricId) ?? {};
          const { sample, variant } = design.locate(record.coordinate);
          const isInCell = cell.every((position, at) => tally?.[at] === position);
          return observationStatus === 'observed' && isInCell && table.counts(sample, variant);
        }),
      );
    },
  };
}
