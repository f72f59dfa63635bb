import { printParseErrorCode, visit } from 'jsonc-parser';
import type { Path } from '../../../schemas/errors.js';
import { type Json, MAX_DEPTH } from '../../../schemas/json.js';
import { hasTooManyValues, MAX_VALUES } from '../../../schemas/value-count.js';
import { type Place, refuseAt } from './place.js';

const PROBLEMS = {
  'duplicate-key': 'is a duplicate key; keep one',
  'too-deep': `is nested over ${MAX_DEPTH} levels deep; flatten it`,
  'lone-surrogate': 'holds a lone surrogate, half of a Unicode character; complete or remove it',
  'unsafe-integer': 'is an integer past 2^53, which would be rounded; put it in quotes',
  'not-finite': 'is not a finite number; put it in quotes',
};

export function refuseProblem(place: Required<Place>, problem: keyof typeof PROBLEMS): never {
  const path = problem === 'too-deep' ? place.path.slice(0, 8) : place.path;
  refuseAt({ ...place, path }, PROBLEMS[problem], problem);
}

export function refuseValues(place: Place, limit = MAX_VALUES): never {
  const message = `holds over ${limit.toLocaleString('en-US')} values; keep a large dataset in a JSONL file, with a small sample on each line`;
  refuseAt(place, message, 'too-many-values');
}

const SYNTAX: Record<string, string> = {
  InvalidSymbol: 'text must stand in straight double quotes, and the only words are true, false and null',
  PropertyNameExpected: 'a key in double quotes is missing, or a comma is left over',
  ValueExpected: 'a value is missing, or a comma is left over',
  ColonExpected: 'a colon is missing',
  CommaExpected: 'a comma is missing, a quote inside text is not written \\", or a number starts with 0',
  CloseBraceExpected: 'a closing } is missing',
  CloseBracketExpected: 'a closing ] is missing',
  EndOfFileExpected: 'more follows the first value; one value per line belongs in a .jsonl file',
  InvalidCommentToken: 'comments are not allowed; remove it',
  UnexpectedEndOfString: 'a closing quote is missing; write a line break as \\n',
  InvalidEscapeCharacter: 'a backslash must be written \\\\',
  InvalidCharacter: 'a control character must be escaped, such as \\t for a tab',
};

/**
 * `JSON.parse`, except that whatever it would drop or round is refused, and no error quotes the text.
 * Where `isLabel` holds, an integer past 2^53 becomes its digits, as text.
 */
export function parseJsonText(
  text: string,
  file: string,
  firstLine = 1,
  isLabel?: (path: Path) => boolean,
  maxValues = MAX_VALUES,
): Json {
  if (hasTooManyValues(text, maxValues)) refuseValues({ file, line: firstLine }, maxValues);
  const value = parseIfJson(text);
  // A repeated key takes a colon out of the value, and only an escaped colon could make up for it.
  if (value !== undefined && !text.includes('\\u003') && colonsOf(value) === countColons(text)) return value;
  const cuts = [0, ...checkTokens(text, file, firstLine, isLabel)];
  return JSON.parse(cuts.map((start, at) => text.slice(start, cuts[at + 1])).join('"'));
}

function parseIfJson(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function countColons(text: string): number {
  let count = 0;
  for (let at = text.indexOf(':'); at >= 0; at = text.indexOf(':', at + 1)) count++;
  return count;
}

/** How many colons a value's text has, or NaN if the value may have another problem. */
function colonsOf(value: Json, depth = 1): number {
  if (typeof value === 'string') return value.isWellFormed() ? countColons(value) : Number.NaN;
  if (typeof value === 'number') return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? 0 : Number.NaN;
  if (typeof value !== 'object' || value === null) return 0;
  if (depth > MAX_DEPTH) return Number.NaN;
  let count = 0;
  for (const child of Object.values(value)) count += colonsOf(child, depth + 1);
  if (!Array.isArray(value)) for (const key of Object.keys(value)) count += 1 + colonsOf(key);
  return count;
}

/** Several times slower than `JSON.parse`, but it knows where it is. Returns where each long label starts and ends. */
function checkTokens(
  text: string,
  file: string,
  firstLine: number,
  isLabel?: (path: Path) => boolean,
): number[] {
  const cuts: number[] = [];
  const open: (Set<string> | undefined)[] = [];
  const fail = (problem: keyof typeof PROBLEMS, line: number, path: Path) =>
    refuseProblem({ file, line: firstLine + line, path }, problem);
  const begin = (keys: Set<string> | undefined, line: number, path: () => Path) => {
    if (open.push(keys) > MAX_DEPTH) fail('too-deep', line, path());
  };
  const end = () => void open.pop();
  visit(
    text,
    {
      onObjectBegin: (_offset, _length, line, _column, path) => begin(new Set(), line, path),
      onArrayBegin: (_offset, _length, line, _column, path) => begin(undefined, line, path),
      onObjectEnd: end,
      onArrayEnd: end,
      onObjectProperty(key, _offset, _length, line, _column, path) {
        if (!key.isWellFormed()) fail('lone-surrogate', line, path());
        if (open.at(-1)?.has(key)) fail('duplicate-key', line, [...path(), key]);
        open.at(-1)?.add(key);
      },
      onLiteralValue(value, offset, length, line, _column, path) {
        if (typeof value === 'string' && !value.isWellFormed()) fail('lone-surrogate', line, path());
        if (typeof value !== 'number' || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return;
        if (/^-?\d+$/.test(text.slice(offset, offset + length))) {
          if (!isLabel?.(path())) fail('unsafe-integer', line, path());
          cuts.push(offset, offset + length);
        } else if (!Number.isFinite(value)) fail('not-finite', line, path());
      },
      onError(error, _offset, _length, line, column) {
        const cause = SYNTAX[printParseErrorCode(error)] ?? 'a number or an escape is malformed';
        const message = `is not valid JSON at column ${column + 1}: ${cause}`;
        refuseAt({ file, line: firstLine + line }, message, 'invalid-syntax');
      },
    },
    { disallowComments: true },
  );
  return cuts;
}

/** The line of the value at `target`, or of the nearest value above it that exists. */
export function findJsonLine(text: string, target: Path): number {
  let best = { depth: -1, line: 0 };
  const consider = (path: Path, line: number) => {
    const isOnTheWay = path.every((key, depth) => String(key) === String(target[depth]));
    if (isOnTheWay && path.length > best.depth) best = { depth: path.length, line };
    return isOnTheWay;
  };
  visit(text, {
    onObjectBegin: (_offset, _length, line, _column, path) => consider(path(), line),
    onArrayBegin: (_offset, _length, line, _column, path) => consider(path(), line),
    // Returning false above skips a branch, and the library only resumes if these two are set.
    onObjectEnd() {},
    onArrayEnd() {},
    onObjectProperty: (key, _offset, _length, line, _column, path) => void consider([...path(), key], line),
    onLiteralValue: (_value, _offset, _length, line, _column, path) => void consider(path(), line),
  });
  return best.line + 1;
}
