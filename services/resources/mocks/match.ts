import { homedir } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import type { MockPlan } from '../../../schemas/controls.js';
import { isObject, type Json, type JsonObject } from '../../../schemas/json.js';

type Rule = Pick<MockPlan['rules'][number], 'tool' | 'match'>;

const ALIASES = new Map(
  Object.entries({
    Bash: ['bash', 'shell', 'exec_command', 'command_execution'],
    Read: ['read', 'file_read'],
    Write: ['write', 'file_write'],
    Grep: ['grep'],
    Edit: ['edit', 'apply_patch', 'file_change'],
    ViewImage: ['viewimage', 'view_image'],
    WriteStdin: ['writestdin', 'write_stdin'],
    WebSearch: ['websearch', 'web_search'],
  }).flatMap(([name, aliases]) => aliases.map((alias) => [alias, name] as const)),
);

/** Agents name one tool in several ways. A tool of an MCP server becomes `server.tool`. */
export function canonicalToolName(tool: string): string {
  return ALIASES.get(tool.toLowerCase()) ?? tool.replace(/^mcp__(.+?)__/, '$1.');
}

export function matchesRule({ tool: wanted, match = {} }: Rule, tool: string, input: JsonObject): boolean {
  const holds = (condition: string | undefined, value: Json | undefined, test: typeof matchesGlob) =>
    condition === undefined || (typeof value === 'string' && test(condition, value));
  return (
    (wanted === '*' || canonicalToolName(wanted) === canonicalToolName(tool)) &&
    holds(match.file_path, input.file_path, (path, actual) => expandHome(path) === expandHome(actual)) &&
    holds(match.file_path_endswith, input.file_path, isPathSuffix) &&
    holds(match.url, input.url, Object.is) &&
    holds(match.url_glob, input.url, matchesGlob) &&
    holds(match.command_glob, input.command, matchesGlob) &&
    (match.input === undefined || isSubset(match.input, input)) &&
    (match.input_contains === undefined || containsText(input, match.input_contains.toLowerCase()))
  );
}

function expandHome(path: string): string {
  return path.replace(/^~(?=$|[/\\])/, homedir);
}

function isPathSuffix(suffix: string, path: string): boolean {
  const [end, whole] = [expandHome(suffix), expandHome(path)];
  return whole === end || whole.endsWith(`/${end}`) || whole.endsWith(`\\${end}`);
}

/** Taking the earliest place for each piece never loses a match, so nothing backtracks. */
function matchesGlob(glob: string, text: string): boolean {
  const [first = '', ...pieces] = glob.split('*');
  const last = pieces.pop();
  if (last === undefined) return glob === text;
  if (!text.startsWith(first)) return false;
  let at = first.length;
  for (const piece of pieces) {
    at = text.indexOf(piece, at);
    if (at < 0) return false;
    at += piece.length;
  }
  return text.slice(at).endsWith(last);
}

function isSubset(part: Json, whole: Json | undefined): boolean {
  if (!isObject(part)) return part === whole || isDeepStrictEqual(part, whole);
  return (
    isObject(whole) &&
    Object.entries(part).every(([key, value]) => Object.hasOwn(whole, key) && isSubset(value, whole[key]))
  );
}

function containsText(value: Json, needle: string): boolean {
  if (typeof value === 'string') return value.toLowerCase().includes(needle);
  return typeof value === 'object' && Object.values(value ?? {}).some((item) => containsText(item, needle));
}
