// Tests in a CSV file. Columns that start with two underscores are settings, and the others are variables.
import { parse } from 'csv-parse/sync';
import type { JsonObject } from '../../../../schemas/json.js';
import { Spot, textIn } from './spot.js';

// Also the types that are not translated, which would otherwise be read as text for `equals`.
const TYPES = `i?contains(?:-all|-any)? contains-(?:html|json|sql|xml) equals regex starts-with levenshtein word-count
  latency cost javascript python ruby webhook (?:llm|agent|search)-rubric is-(?:html|json|refusal|sql|xml)
  is-valid-(?:function|openai-function|openai-tools)-call answer-relevance bleu gleu meteor rouge-[lns] classifier
  context-(?:faithfulness|recall|relevance) conversation-relevance factuality finish-reason g-eval guardrails pi
  model-graded-(?:closedqa|factuality) moderation perplexity(?:-score)? similar(?::cosine|:dot|:euclidean)? tool-call-f1
  skill-used trajectory:[a-z-]+ trace-(?:error-spans|span-count|span-duration)`;
const TYPED = new RegExp(
  `^((?:not-)?(?:${TYPES.split(/\s+/).join('|')}))(?:\\(([\\d.]+)\\))?(?::(.*))?$`,
  's',
);
const SETTINGS =
  /^__(expected|(prefix|suffix|description|providerOutput|metric|threshold|metadata)$|metadata:|config:)/;

export function readCsvTests(file: string, from: Spot): Spot[] {
  let rows: { record: Record<string, string>; info: { lines: number } }[];
  try {
    rows = parse(textIn(file), { columns: true, bom: true, relax_quotes: true, info: true });
  } catch (error) {
    return from.refuse(`is not CSV: ${Object(error).message}`);
  }
  return rows.map(({ record, info }) =>
    Spot.root({ file, base: from.source.base, root: testOf(record), lineOf: () => info.lines }),
  );
}

function testOf(record: Record<string, string>): JsonObject {
  const cells = Object.entries(record).map(([name, cell]) => [name.trim(), cell] as const);
  const { __prefix, __suffix, __description, __providerOutput, __metric, __threshold, ...rest } =
    Object.fromEntries(cells);
  const assert = cells
    .filter(([name, cell]) => name.startsWith('__expected') && cell.trim())
    .map(([, cell], index) => {
      const threshold =
        rest[`__config:__expected${index + 1}:threshold`] ??
        (index ? '' : rest['__config:__expected:threshold']);
      return { ...assertionOf(cell.trim()), metric: __metric || null, ...thresholdOf(threshold) };
    });
  const metadata = cells
    .filter(([name, cell]) => name.startsWith('__metadata:') && cell.trim())
    .map(([name, cell]) => [
      name.replace(/^__metadata:|\[\]$/g, ''),
      name.endsWith('[]') ? cell.split(/(?<!\\),/).map((item) => item.trim().replaceAll('\\,', ',')) : cell,
    ]);
  return {
    vars: Object.fromEntries(cells.filter(([name]) => !SETTINGS.test(name))),
    assert,
    options: { ...(__prefix && { prefix: __prefix }), ...(__suffix && { suffix: __suffix }) },
    metadata: Object.fromEntries(metadata),
    ...(__description && { description: __description }),
    ...(__providerOutput && { providerOutput: __providerOutput }),
    ...thresholdOf(__threshold),
  };
}

const thresholdOf = (cell = ''): JsonObject =>
  cell.trim() && Number.isFinite(Number(cell)) ? { threshold: Number(cell) } : {};

function assertionOf(cell: string): JsonObject {
  const written = cell
    .replace(/^(fn|eval):/, 'javascript:')
    .replace(/^grade:/, 'llm-rubric:')
    .replace(/^(?=file:\/\/.*\.[cm]?[jt]s$)/, 'javascript:')
    .replace(/^(?=file:\/\/.*\.py(:|$))/, 'python:');
  const [, type, threshold, value] = TYPED.exec(written) ?? [];
  if (!type) return { type: 'equals', value: cell };
  // In a cell, these have the default threshold of promptfoo's similarity scores.
  const fallback = /^(not-)?(levenshtein|latency|cost)$/.test(type) ? '0.75' : '';
  const kept = type === 'llm-rubric' && !threshold ? value : value?.trim();
  return { type, value: kept ?? null, ...thresholdOf(threshold ?? fallback) };
}

/** `a, "b, c"`, as the list assertions take it. Undefined if a quote is not closed where it should be. */
export function splitList(text: string): string[] | undefined {
  const items = [...text.matchAll(/[\s,]*(?:"((?:\\["\\]|""|[^"])*)"\s*(?=,|$)|([^\s,"][^,]*)|$)/gy)];
  if (items.map(([item]) => item).join('') !== text) return undefined;
  return items.flatMap(
    ([, quoted, bare]) => quoted?.replace(/\\(["\\])|"(")/g, '$1$2') ?? bare?.trim() ?? [],
  );
}
