import {
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  parseDocument,
  type Scalar,
} from 'yaml';
import { InputError, type Issue, type Path } from '../../../schemas/errors.js';
import { isObject, type Json, MAX_DEPTH } from '../../../schemas/json.js';
import { MAX_VALUES } from '../../../schemas/value-count.js';
import { refuseProblem, refuseValues } from './json-text.js';
import { refuseAt } from './place.js';
import { isInlineData } from './sample-data.js';

/**
 * Characters that aliases may repeat. Counting aliases instead would refuse a rubric shared by many samples.
 */
const MAX_ALIASED_SIZE = 64_000_000;
const NODE_SIZE = 16;

const SYNTAX: Record<string, string> = {
  MULTIPLE_DOCS: 'the file holds several documents; remove the "---" between them',
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation, and put text that holds ": " in quotes',
  NON_STRING_KEY: 'put text that starts with { or [ in quotes, such as "{{input}}"',
  RESOURCE_EXHAUSTION: 'it is nested too deeply; flatten it',
};

/** Faults that the eye misses, and that the parser reports as something else. */
const LOOKALIKES: [RegExp, string][] = [
  [/^ *\t/, 'tabs cannot indent; use spaces'],
  [/(^ *|[:-])\u00a0/, 'it holds a no-break space; type an ordinary one'],
  [/^```/, 'remove the Markdown fence'],
];

const RESPELLED =
  'is read as a number and would not stay as typed, as 3.10 becomes 3.1; put it in quotes if it is text, or else write the number in its shortest form';
const MAX_ISSUES = 20;

/** YAML takes `3.10`, `+4412345` and `1234e56` for numbers. In a sample's data they may as well be text. */
class Respelled {
  constructor(
    readonly value: number,
    readonly line: number,
  ) {}
}
type Parsed = Json | Respelled | Parsed[] | { [key: string]: Parsed };

/**
 * Where `isData` holds, a number is refused unless it reads back as it was typed.
 * Where `isLabel` holds, an integer past 2^53 becomes its digits, as text.
 */
export function parseYamlText(
  text: string,
  file: string,
  isData: (path: Path) => boolean = isInlineData,
  isLabel?: (path: Path) => boolean,
): { value: Json; lineOf(path: Path): number } {
  if (hasTooManyEntries(text)) refuseValues({ file });
  const lineCounter = new LineCounter();
  const { contents, errors, warnings } = parseDocument(text.replace(/\r\n?/g, '\n'), {
    lineCounter,
    schema: 'core',
    resolveKnownTags: false,
    intAsBigInt: true,
    stringKeys: true,
    uniqueKeys: false,
    prettyErrors: false,
  });
  const lineAt = (node: unknown) => lineCounter.linePos(isNode(node) ? (node.range?.[0] ?? 0) : 0).line || 1;
  const [problem] = [...errors, ...warnings];
  if (problem) {
    const { line } = lineCounter.linePos(problem.pos[0]);
    const lookalike = LOOKALIKES.find(([pattern]) => pattern.test(text.split(/\r\n?|\n/)[line - 1] ?? ''));
    const cause = lookalike?.[1] ?? SYNTAX[problem.code] ?? problem.message;
    refuseAt({ file, line }, `is not valid YAML: ${cause}`, 'invalid-syntax');
  }

  const anchors = new Map<string, { value: Parsed; size: number } | 'open'>();
  let size = 0;
  let aliasedSize = 0;
  let hasRespelled = false;
  const placeOf = (node: unknown, path: Path) => ({ file, line: lineAt(node), path });

  function convert(node: unknown, path: Path): Parsed {
    if (path.length > MAX_DEPTH) refuseProblem(placeOf(node, path), 'too-deep');
    if (isAlias(node)) return expand(node.source, placeOf(node, path));
    if (!isNode(node)) return null;
    const sizeBefore = size;
    size += NODE_SIZE;
    if (node.anchor) anchors.set(node.anchor, 'open');
    const value = isSeq(node)
      ? node.items.map((item, index) => convert(item, [...path, index]))
      : isMap(node)
        ? convertMap(node.items, path)
        : convertScalar(node as Scalar, path);
    if (node.anchor) anchors.set(node.anchor, { value, size: size - sizeBefore });
    return value;
  }

  function expand(name: string, place: ReturnType<typeof placeOf>): Parsed {
    const anchor = anchors.get(name);
    if (!anchor)
      refuseAt(place, 'names an anchor that is not set above; put text that starts with * in quotes');
    if (anchor === 'open') refuseAt(place, 'is an alias of its own parent, a cycle; remove it', 'cycle');
    size += anchor.size;
    aliasedSize += anchor.size;
    if (aliasedSize > MAX_ALIASED_SIZE)
      refuseAt(place, 'aliases expand to over 64 MB (an alias bomb); use fewer', 'alias-bomb');
    return anchor.value;
  }

  function convertMap(pairs: { key: unknown; value: unknown }[], path: Path): Parsed {
    const own = new Map<string, Parsed>();
    const merged: [string, Parsed][] = [];
    for (const pair of pairs) {
      const key = String(convert(pair.key, path) ?? '');
      const value = convert(pair.value, [...path, key]);
      if (key === '<<' && isScalar(pair.key) && pair.key.type === 'PLAIN') {
        for (const source of Array.isArray(value) ? value.toReversed() : [value]) {
          if (!isObject(source) || source instanceof Respelled)
            refuseAt(placeOf(pair.key, path), '"<<" merges only mappings');
          for (const entry of Object.entries(source)) merged.push(entry);
        }
      } else if (own.has(key)) refuseProblem(placeOf(pair.key, [...path, key]), 'duplicate-key');
      else own.set(key, value);
    }
    return Object.fromEntries([...merged, ...own]);
  }

  function convertScalar(node: Scalar, path: Path): Parsed {
    const { value, source = '' } = node;
    size += source.length;
    if (typeof value === 'string' && !value.isWellFormed())
      refuseProblem(placeOf(node, path), 'lone-surrogate');
    if (typeof value === 'number' && !Number.isFinite(value))
      refuseProblem(placeOf(node, path), 'not-finite');
    if (typeof value === 'bigint') {
      if (/^[-+]?0\d/.test(source))
        refuseAt(
          placeOf(node, path),
          'is a number with a leading zero, which would be lost; put it in quotes',
        );
      if (!Number.isSafeInteger(Number(value)))
        return isLabel?.(path) ? source : refuseProblem(placeOf(node, path), 'unsafe-integer');
    } else if (typeof value !== 'number') return value as Json;
    // A tag such as !!float says that a number is meant.
    if (node.tag || String(value) === source) return Number(value);
    hasRespelled = true;
    return new Respelled(Number(value), lineAt(node));
  }

  function lineOf(path: Path): number {
    let node: unknown = contents;
    let line = lineAt(node);
    for (const key of path) {
      const pair = isMap(node) && node.items.find((item) => String(item.key) === String(key));
      node = pair ? pair.value : isSeq(node) ? node.items[Number(key)] : undefined;
      if (!pair && !node) break;
      line = lineAt(pair ? pair.key : node);
    }
    return line;
  }

  const issues: Issue[] = [];

  /** Only now is it known where aliases and merges have put each number. */
  function settle(value: Parsed, path: Path): Json {
    if (value instanceof Respelled) {
      if (issues.length < MAX_ISSUES && isData(path))
        issues.push({ file, line: value.line, path, reasonCode: 'invalid-value', message: RESPELLED });
      return value.value;
    }
    if (typeof value !== 'object' || value === null) return value;
    if (path.length > MAX_DEPTH) refuseProblem({ file, line: lineOf(path), path }, 'too-deep');
    if (Array.isArray(value)) return value.map((item, index) => settle(item, [...path, index]));
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, settle(item, [...path, key])]),
    );
  }

  const parsed = convert(contents, []);
  const value = hasRespelled ? settle(parsed, []) : (parsed as Json);
  if (issues.length > 0) throw new InputError(issues);
  return { value, lineOf };
}

/** The parser keeps about a kilobyte for each value, and the lexer keeps nothing. */
function hasTooManyEntries(text: string): boolean {
  if (text.length <= MAX_VALUES) return false;
  let count = 0;
  let hasKey = false;
  for (const token of new Lexer().lex(text)) {
    // An entry of a map in braces has both a colon and a comma.
    if ((token.length === 1 && '-?:['.includes(token)) || (token === ',' && !hasKey)) count++;
    if (token === ':' || token === ',') hasKey = token === ':';
    if (count > MAX_VALUES) return true;
  }
  return false;
}
