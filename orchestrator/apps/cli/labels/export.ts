import { existsSync } from 'node:fs';
import { extname } from 'node:path';
import { stringify } from 'csv-stringify/sync';
import {
  type LabelItem,
  type LabelQueue,
  LabelService,
} from '../../../../proto/gen/evalmesh/v1/label_service_pb.js';
import { refuse } from '../../../../schemas/errors.js';
import { withoutMedia } from '../../../../schemas/images.js';
import { asText, type Json } from '../../../../schemas/json.js';
import { must } from '../../../core/plan/checks.js';
import { formatConversation, readConversation } from '../../../views/conversation.js';
import { CSV } from '../../../views/export/rows.js';
import { countOf } from '../../../views/numbers.js';
import { writeOutput } from '../output.js';
import { withSession } from '../run/session.js';
import type { TargetOptions } from '../target.js';
import { note } from '../terminal.js';

interface ExportOptions extends TargetOptions {
  output: string;
  all?: boolean;
  part?: { part: number; partCount: number };
  force?: boolean;
}

type Row = Record<string, Json | undefined>;

const WRITERS = new Map([
  ['jsonl', (rows: Row[]) => rows.map((row) => `${JSON.stringify(row)}\n`).join('')],
  ['csv', toCsv],
]);

export async function exportItems(runId: string, options: ExportOptions): Promise<void> {
  const { output, all, part, force } = options;
  const write =
    WRITERS.get(extname(output).slice(1).toLowerCase()) ?? refuse(['--output'], 'must end in .csv or .jsonl');
  // It may hold an hour of someone's work.
  if (!force && existsSync(output))
    refuse(['--output'], `${output} exists; choose another name, or add --force`);

  let queue: LabelQueue | undefined;
  const rows: Row[] = [];
  await withSession(options, async (session) => {
    const labels = (await session.connect()).client(LabelService);
    for await (const response of labels.listLabelItems({ runId, all, ...part })) {
      queue ??= response.queue;
      if (response.item) rows.push(rowOf(response.item, must(queue)));
    }
  });
  await writeOutput([write(rows)], { output, gold: true });
  note(
    rows.length === 0
      ? 'Every item has a label. To correct some, export them again with --all.'
      : `Fill in "label" for its ${countOf(rows.length, 'item')} with ${must(queue).scale}. Then: evalmesh labels import ${runId} ${output} --labeller NAME`,
  );
}

const parse = (json: string | undefined): Json | undefined =>
  json === undefined ? undefined : JSON.parse(json);

function rowOf({ itemId, inputJson, expectedJson, contextJson, answers }: LabelItem, queue: LabelQueue): Row {
  const names =
    answers.length === 1
      ? [['output', 'trace']]
      : [
          ['first', 'firstTrace'],
          ['second', 'secondTrace'],
        ];
  const shown = answers.flatMap(({ outputJson = 'null', traceJson }, at) =>
    [outputJson, traceJson].map((json, part) => [names[at]?.[part], parse(json)]),
  );
  return {
    itemId,
    criterion: `${queue.criterion} (Label: ${queue.scale}.)`,
    input: parse(inputJson),
    ...Object.fromEntries(shown),
    expected: parse(expectedJson) ?? null,
    context: parse(contextJson),
    label: '',
  };
}

/** An image would not fit a cell, so an item that has one is better labelled in the console. */
function cellOf(value: Json | undefined): string {
  const conversation = readConversation(value);
  return withoutMedia(conversation ? formatConversation(conversation) : asText(value ?? ''));
}

function toCsv(rows: Row[]): string {
  const [first = { itemId: '', label: '' }] = rows;
  const columns = Object.keys(first).filter(
    (name) => rows.length === 0 || rows.some((row) => row[name] !== undefined),
  );
  const cells = rows.map((row) => columns.map((name) => cellOf(row[name])));
  const text = stringify([columns, ...cells], CSV);
  // Without the mark, Excel misreads every letter outside ASCII.
  return /\P{ASCII}/u.test(text) ? `\uFEFF${text}` : text;
}
