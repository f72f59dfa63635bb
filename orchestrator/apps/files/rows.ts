// Turns flat rows, from any format, into samples.
import { type Path, refuse } from '../../../schemas/errors.js';
import { isObject, type Json, type JsonObject, tryParseJson } from '../../../schemas/json.js';
import type { Cohort, Sample } from '../../../schemas/sample.js';
import { SAMPLE_SET_VERSION } from '../../../schemas/sample-set.js';
import { suggest } from '../../../schemas/validate.js';
import { looksLikeCriteria, sectionMeantBy } from '../../core/scoring/criteria/misplaced.js';
import { type ColumnMap, type Columns, fold, type Use } from './columns.js';

const MAX_COHORTS_PER_COLUMN = 1000;
const NO_HEADER = ' (if the file has no header, list its columns in dataset.header)';

type Layout = { name: string; uses: Use[]; isImage: boolean }[];
type ImageColumns = { names: string[]; read(value: Json, path: Path): Json };
type Membership = { cohortId: string };

/** Errors have paths within the row. */
export function createRowCompiler(map: ColumnMap, columns: Columns = {}, images: ImageColumns) {
  const cohortSets = new Map<string, { kind: Cohort['cohortSetKind']; ids: Set<string> }>();
  const seenNames = new Set<string>();
  const ignored = new Set<string>();
  let layout: Layout = [];
  let hasIds: boolean | undefined;
  let count = 0;

  /** Most files have one layout, so it is worked out again only when the names change. */
  function useNames(names: readonly string[]): void {
    if (
      names.length > 0 &&
      names.length === layout.length &&
      layout.every(({ name }, at) => name === names[at])
    )
      return;
    const advice = map.isTable && !names.some(map.isInput) ? NO_HEADER : '';
    requireColumns(
      [columns.sampleId ?? [], columns.input ?? [], columns.cluster ?? []].flat(),
      names,
      advice,
    );
    if (!names.some(map.isInput)) {
      const found = names.map((name) => JSON.stringify(name.slice(0, 40))).slice(0, 20);
      refuse(
        [],
        `has no input column among ${found.join(', ') || 'none'}; call one "input", or name it in dataset.columns.input${advice}`,
      );
    }
    layout = names.map((name) => ({
      name,
      uses: map.usesOf(name),
      isImage: images.names.some((other) => fold(other) === fold(name)),
    }));
    checkClashes(layout);
    const hasId = layout.some(({ uses }) => uses.some(({ field }) => field === 'sampleId'));
    hasIds ??= hasId;
    if (hasIds !== hasId) refuse([], 'some rows have an id and others do not; give every row one');
    for (const { name, uses, isImage } of layout) {
      if (isImage && uses.every(isIgnored))
        refuse([name], 'holds images that nothing would be shown; add it to dataset.columns.input');
      seenNames.add(name);
      if (uses.some(isIgnored)) ignored.add(name);
    }
  }

  function join(column: string, name: string, value: Json): Membership[] {
    const set = cohortSets.get(column) ?? { kind: 'partition', ids: new Set() };
    cohortSets.set(column, set);
    if (Array.isArray(value)) set.kind = 'cohort';
    const labels = [value].flat().filter((label) => label !== null);
    if (labels.some((label) => typeof label === 'object'))
      refuse([name], 'must be a label, or a list of labels');
    return [...new Set(labels.map((label) => String(label).trim()))].filter(Boolean).map((label) => {
      const cohortId = `${column}:${label}`;
      if (set.ids.add(cohortId).size > MAX_COHORTS_PER_COLUMN)
        refuse(
          [name],
          `has over ${MAX_COHORTS_PER_COLUMN} different values; choose another column for cohorts`,
        );
      return { cohortId };
    });
  }

  /** `values` follow the names last given to `useNames`. An empty cell is `undefined`. */
  function compile(values: readonly (Json | undefined)[]): Sample {
    const sample: JsonObject = { sampleId: String(++count) };
    if (!layout.some(({ uses }) => uses.some(({ field }) => field === 'sampleId'))) sample.numbered = true;
    const memberships: Membership[] = [];
    let cluster: string | undefined;
    for (const [at, { name, uses, isImage }] of layout.entries()) {
      const cell = values[at];
      const value = isImage && cell ? images.read(cell, [name]) : cell;
      if (ignored.has(name)) requireNoCriteria(value, name);
      for (const { field, key } of uses) {
        if (field === 'sampleId') sample.sampleId = toId(value, name);
        else if (field === 'cluster') cluster = toId(value, name);
        else if (field === 'input' && key === undefined) sample.input = toInput(value, name);
        else if (value === undefined && field !== 'input' && field !== 'recorded') continue;
        // How YAML and data frames write an empty cell.
        else if (value === null && field === 'expected' && key === undefined) continue;
        else if (value === null && field === 'evaluationContext' && key === 'assertions') continue;
        else if (key === undefined) sample[field] = value ?? null;
        else if (field === 'cohorts') memberships.push(...join(key, name, value ?? null));
        else
          sample[field] = {
            ...(sample[field] as JsonObject | undefined),
            [key]: value === undefined ? '' : value,
          };
      }
    }
    if (memberships.length > 0)
      sample.analysis = { memberships: memberships.sort((a, b) => (a.cohortId < b.cohortId ? -1 : 1)) };
    if (cluster) sample.analysis = { ...(sample.analysis as JsonObject | undefined), cluster };
    return sample as Sample;
  }

  /** Call after the last row. */
  function finish(): { analysisCohorts: Cohort[]; ignoredColumns: string[] } {
    requireColumns([...map.namedColumns, ...images.names], [...seenNames]);
    const analysisCohorts = [...cohortSets.keys()].sort().flatMap((cohortSetId) => {
      const { kind = 'partition', ids = [] } = cohortSets.get(cohortSetId) ?? {};
      return [...ids].sort().map((cohortId) => ({ cohortId, cohortSetId, cohortSetKind: kind }));
    });
    return { analysisCohorts, ignoredColumns: [...ignored] };
  }

  function compileObject(row: Json): Sample {
    if (!isObject(row)) refuse([], 'must be an object, such as {"input": "...", "expected": "..."}');
    useNames(Object.keys(row));
    return compile(Object.values(row));
  }

  return { useNames, compile, compileObject, finish };
}
const isIgnored = ({ field, key }: Use) => field === 'annotations' && key !== undefined;

/** A row would pass without the criteria in an ignored column ever being run. */
export function requireNoCriteria(value: Json | undefined, name: string): void {
  if (value === undefined || value === null) return;
  const content = typeof value === 'string' && /^\s*[[{]/.test(value) ? tryParseJson(value) : value;
  if (sectionMeantBy(name) === 'assertions' || looksLikeCriteria(content))
    refuse(
      [name],
      'holds criteria that would never be scored; in a JSONL, JSON or YAML row, put them under "assertions", "checks" or "rubric" in "evaluationContext", and leave that out of dataset.columns',
    );
}

function requireColumns(required: readonly string[], names: readonly string[], advice = ''): void {
  const missing = required.find((name) => !names.some((other) => fold(other) === fold(name)));
  if (missing !== undefined)
    refuse([], `has no column "${missing}", which the contract names; ${suggest(missing, names)}${advice}`);
}

function checkClashes(layout: Layout): void {
  const owners = new Map<string, string>();
  for (const { name, uses } of layout) {
    for (const { field, key } of uses) {
      // Cohort columns fill `analysis`, and the entries of a field leave no room for a whole one.
      const target = field === 'cohorts' ? 'analysis' : field;
      const [slot, rival] = key === undefined ? [target, `${target}.`] : [`${target}.${key}`, target];
      const other = owners.get(slot) ?? owners.get(rival);
      if (other !== undefined)
        refuse(
          [name],
          `"${other}" and "${name}" would both fill ${target}; remove one, or choose in dataset.columns`,
        );
      owners.set(slot, name).set(`${target}.`, name);
    }
  }
}

function toId(value: Json | undefined, name: string): string {
  const id = typeof value === 'string' || Number.isSafeInteger(value) ? String(value).trim() : '';
  return id || refuse([name], 'must hold an id: text or a whole number');
}

function toInput(value: Json | undefined, name: string): Json {
  if (value === undefined || value === null) refuse([name], 'is empty; fill it, or remove the row');
  if (isObject(value) && value.inputKind === 'text')
    refuse(
      [name],
      `belongs in a sample set; put the list under "samples", beside schemaVersion: ${SAMPLE_SET_VERSION}`,
    );
  return value;
}
