// Decides what each column of a table, or key of a row, is for.
import { distance } from 'fastest-levenshtein';
import type { Dataset } from '../../../schemas/contract.js';
import { type Path, refuse } from '../../../schemas/errors.js';
import { suggest } from '../../../schemas/validate.js';
import { isSampleData } from './sample-data.js';

export type Columns = NonNullable<Dataset['columns']>;
type Field = keyof Columns | 'controls' | 'analysis' | 'annotations' | 'recorded';

/** The field of the sample that a column fills: all of it, or the entry named `key`. */
export interface Use {
  field: Field;
  key?: string;
}

const DEFAULT_NAMES = {
  sampleId: ['sampleId', 'id'],
  input: ['input', 'question', 'prompt'],
  expected: ['expected', 'expected_output', 'answer', 'target', 'ground_truth'],
};
/** Plainly about the sample, and no part of its task. */
const LABEL = /^(notes?|comments?|remarks?|category|topic|tags?|difficulty|author|metadata)$/;
/** What pandas calls its row numbers. */
const INDEX = /^(Unnamed: 0(\.\d+)*|__index_level_\d+__)$/;
const LABEL_FIELDS = new Set<Field>(['sampleId', 'cluster', 'cohorts', 'annotations']);
/** A cell of a table is text, which none of these can be. */
const STRUCTURED_FIELDS = [
  'executionContext',
  'evaluationContext',
  'controls',
  'analysis',
  'annotations',
] as const;

/** Letter case, spaces, hyphens and underscores do not tell names apart. */
export const fold = (name: string) =>
  name
    .normalize()
    .toLowerCase()
    .replace(/[\s_-]/g, '');

export const isDefaultInput = (name: string) => DEFAULT_NAMES.input.includes(fold(name));

export function createColumnMap(columns: Columns | undefined, isTable: boolean, recorded: string[] = []) {
  const named = Object.entries({ ...columns, recorded }).flatMap(([field, names]) =>
    [names].flat().map((name) => ({
      name,
      use: { field: field as Field, key: Array.isArray(names) ? name : undefined },
    })),
  );
  const uses = new Map<string, Use[]>();
  for (const { name, use } of named) uses.set(fold(name), [...(uses.get(fold(name)) ?? []), use]);
  const gold = typeof columns?.expected === 'string' ? uses.get(fold(columns.expected)) : undefined;
  if (gold?.some(({ field }) => field !== 'expected' && field !== 'evaluationContext'))
    refuse(
      ['dataset', 'columns', 'expected'],
      'is mapped twice, which would give the gold answer away; map it once',
    );
  for (const name of recorded) {
    const shown = uses
      .get(fold(name))
      ?.find(({ field }) => field === 'input' || field === 'executionContext');
    if (shown)
      refuse(
        ['dataset', 'columns', shown.field],
        `has "${name}", which a recorded variant names; leave it out, so that no executor is shown it`,
      );
  }

  const defaults = [
    ...Object.entries(DEFAULT_NAMES),
    ...(isTable ? [] : STRUCTURED_FIELDS.map((field) => [field, [field]] as const)),
  ]
    .filter(([field]) => !named.some(({ use }) => use.field === field))
    .flatMap(([field, names]) => names.map((name) => ({ name, use: { field: field as Field } as Use })));
  if (!isTable) defaults.push({ name: 'assertions', use: { field: 'evaluationContext', key: 'assertions' } });
  for (const { name, use } of defaults) if (!uses.has(fold(name))) uses.set(fold(name), [use]);
  const known = [...named, ...defaults].map(({ name }) => name);

  function usesOf(name: string): Use[] {
    const found = uses.get(fold(name));
    if (found) return found;
    const meant = known.find((other) => other.length > 6 && distance(fold(name), fold(other)) <= 1);
    if (meant) refuse([name], `unknown column; did you mean "${meant}"?`, 'unsupported-field');
    if (columns || LABEL.test(fold(name))) return [{ field: 'annotations', key: name }];
    if (INDEX.test(name)) return [];
    const fix =
      'Or add dataset.columns, such as { input: "..." }: the columns that it leaves out become annotations';
    refuse(
      [name],
      `unknown column; ${suggest(name, known).replace(/\??$/, (mark) => mark || '.')} ${fix}`,
      'unsupported-field',
    );
  }

  return {
    usesOf,
    isTable,
    /** The columns that the contract names. */
    namedColumns: named.map(({ name }) => name),
    /** Whether a path within a row leads to a sample's data. */
    isData: ([name, ...rest]: Path) =>
      uses
        .get(fold(String(name)))
        ?.some(({ field, key }) => isSampleData(key ? [field, key] : [field, ...rest])) ?? false,
    /** Whether a path within a row leads to what only names or describes the sample. */
    isLabel: ([name]: Path) =>
      uses.get(fold(String(name)))?.every(({ field }) => LABEL_FIELDS.has(field)) ?? true,
    /** Whether a column that no field uses is ignored, and not refused. */
    ignoresOthers: columns !== undefined,
    /** Whether an empty cell of a column becomes empty text, so that a null in it says something else. */
    keepsNull: (name: string) =>
      uses.get(fold(name))?.some(({ field }) => field === 'input' || field === 'recorded'),
    isInput: (name: string) => uses.get(fold(name))?.some(({ field }) => field === 'input') ?? false,
  };
}
export type ColumnMap = ReturnType<typeof createColumnMap>;
