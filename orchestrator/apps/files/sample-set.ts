import { existsSync, readdirSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Controls, MockPlan, Requirements } from '../../../schemas/controls.js';
import { type Path, refuse } from '../../../schemas/errors.js';
import { isObject, type Json } from '../../../schemas/json.js';
import type { Sample } from '../../../schemas/sample.js';
import {
  type AuthoredSample,
  type Mock,
  SAMPLE_SET_VERSION,
  SampleSet,
} from '../../../schemas/sample-set.js';
import { createValidator } from '../../../schemas/validate.js';
import { checkCriteria } from '../../core/scoring/criteria/check-criteria.js';
import { isInside } from './confine.js';
import type { Document } from './document.js';
import { type Place, refuseAt } from './place.js';
import { createInputCompiler } from './sample-input.js';
import { MAX_ROW_SIZE, readText } from './text-file.js';

const MAX_SET_DEPTH = 31;
const validator = createValidator(SampleSet);

const V2_ADVICE = [
  'rename sample_id to sampleId',
  'turn prompt into input: { inputKind: text, text: ... } and add any context to that text',
  'move assertions and rubric under evaluationContext',
  'move cwd, allowedTools, mocks and environment under executionContext',
  'move capability, difficulty, construct and provenance under annotations',
].join('; ');

export interface AuthoredEntry {
  sample: Sample;
  placeOf(path: Path): Place;
}

/** The files of a directory that make one set. */
export function findSetFiles(directory: string): string[] {
  const defaults = ['json', 'yaml']
    .map((type) => join(directory, '.omk', `eval-samples.${type}`))
    .filter(existsSync);
  if (defaults.length > 1)
    refuseAt({ file: directory }, 'has .omk/eval-samples as both JSON and YAML; keep one');
  if (defaults.length > 0) return defaults;
  const names = readdirSync(directory).filter((name) => /^[^.].*\.(json|ya?ml)$/i.test(name));
  if (names.length === 0) refuseAt({ file: directory }, 'holds no .json or .yaml sample set; name a file');
  return names.sort().map((name) => join(directory, name));
}

/**
 * Checks the documents of one set and compiles their samples, sorted by id.
 * `root` is the project's directory.
 */
export async function compileSampleSet(documents: { file: string; document: Document }[], root: string) {
  const compileInput = createInputCompiler();
  const entries = new Map<string, AuthoredEntry>();
  const requirements: Requirements[] = [];
  for (const { file, document } of documents) {
    try {
      const set = parseSet(document.value);
      if (set.requires) requirements.push(set.requires);
      for (const [index, authored] of set.samples.entries()) {
        const path = ['samples', index];
        const first = entries.get(authored.sampleId)?.placeOf([]);
        if (first) {
          const message = `duplicate sample id "${authored.sampleId}", first used at ${first.file}:${first.line}`;
          refuse([...path, 'sampleId'], `${message}; make it unique`, 'duplicate-sample-id');
        }
        const input = compileInput(authored, path);
        const sample = withoutAbsent({
          sampleId: authored.sampleId,
          input,
          executionContext: authored.executionContext?.data,
          controls: await compileControls(authored, { file, root, path: [...path, 'executionContext'] }),
          expected: authored.expected,
          evaluationContext: contextOf(authored, input),
          annotations: authored.annotations,
        });
        checkCriteria(sample, path);
        entries.set(sample.sampleId, {
          sample,
          placeOf: (rest) => document.placeOf([...path, ...asAuthored(rest)]),
        });
      }
    } catch (error) {
      throw document.locate(error);
    }
  }
  const sorted = [...entries].sort(([a], [b]) => (a < b ? -1 : 1));
  return { entries: sorted.map(([, entry]) => entry), requirements };
}

function parseSet(value: Json): SampleSet {
  const version = isObject(value) ? value.schemaVersion : undefined;
  if (typeof version === 'string' && /^omk\.eval-sample-set\/v[12]$/.test(version))
    refuse(
      ['schemaVersion'],
      `${version} is retired. Set it to ${SAMPLE_SET_VERSION}, and in each sample: ${V2_ADVICE}`,
    );
  if (version === undefined)
    refuse(
      [],
      `is not a sample set; add schemaVersion: ${SAMPLE_SET_VERSION}, or name a file that is a list of rows`,
    );
  checkDepth(value, []);
  return validator.parse(value);
}

function checkDepth(value: Json, path: (string | number)[]): void {
  if (typeof value !== 'object' || value === null) return;
  if (path.length >= MAX_SET_DEPTH)
    refuse(path.slice(0, 8), `is nested ${MAX_SET_DEPTH + 1} levels deep or more; flatten it`, 'too-deep');
  for (const [key, child] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    path.push(key);
    checkDepth(child, path);
    path.pop();
  }
}

/** The environment is told to the system under test, and not to its judges. */
function contextOf({ input, evaluationContext }: AuthoredSample, compiled: Json) {
  if (!evaluationContext || input.inputKind !== 'text' || compiled === input.text) return evaluationContext;
  return { judgedInput: input.text, ...evaluationContext };
}

interface Origin {
  file: string;
  root: string;
  path: Path;
}

async function compileControls({ executionContext = {} }: AuthoredSample, origin: Origin) {
  const { cwd, allowedTools, mocks, mocksStrict } = executionContext;
  if (mocksStrict !== undefined && !mocks)
    refuse([...origin.path, 'mocksStrict'], 'needs mocks; add or remove it');
  const rules: MockPlan['rules'] = [];
  for (const [index, mock] of (mocks ?? []).entries())
    rules.push(await compileMock(mock, { ...origin, path: [...origin.path, 'mocks', index] }));
  const controls: Controls = withoutAbsent({
    workspace: cwd === undefined ? undefined : { directory: cwd },
    allowedTools: allowedTools && [...new Set(allowedTools)].sort(),
    mockInterception: mocks && { strict: mocksStrict ?? true, rules },
  });
  return Object.keys(controls).length > 0 ? controls : undefined;
}

async function compileMock(mock: Mock, { file, root, path }: Origin): Promise<MockPlan['rules'][number]> {
  const { tool, match, return_file, return_seq } = mock;
  if ([mock.return, return_file, return_seq].filter((source) => source !== undefined).length !== 1)
    refuse(path, 'needs exactly one of return, return_file and return_seq');
  if (match?.url !== undefined && match.url_glob !== undefined)
    refuse([...path, 'match', 'url_glob'], 'cannot be combined with url; keep one');
  for (const [key, value] of Object.entries(match ?? {}))
    if (value === '') refuse([...path, 'match', key], 'is empty; fill or remove it');
  if (return_file === undefined)
    return withoutAbsent({ tool, match, replies: return_seq ?? [mock.return ?? ''] });

  const source = resolve(dirname(file), return_file);
  if (!existsSync(source)) refuse([...path, 'return_file'], `${source} does not exist; check the path`);
  // A dataset from elsewhere must not be able to send a private file to an executor.
  if (!isInside(dirname(file), source) && !isInside(root, source))
    refuse(
      [...path, 'return_file'],
      "lies outside the sample file's and the contract's directories; move it in",
    );
  return withoutAbsent({ tool, match, replies: [await readText(source, MAX_ROW_SIZE, 'shorten it')] });
}

const AUTHORED_CONTROLS: Record<string, string> = { workspace: 'cwd', mockInterception: 'mocks' };

/** Where a part of a compiled sample stood in the authored one. */
function asAuthored(path: Path): Path {
  const [field, control] = path;
  if (field === 'executionContext') return [field, 'data', ...path.slice(1)];
  if (field !== 'controls') return path;
  return control === undefined
    ? ['executionContext']
    : ['executionContext', AUTHORED_CONTROLS[control] ?? control];
}

function withoutAbsent<T extends object>(value: T): T {
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== undefined)) as T;
}
