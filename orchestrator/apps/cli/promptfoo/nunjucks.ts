// Templates are rendered by Nunjucks itself, but only those that can neither run code nor read the environment.
import nunjucks from 'nunjucks';
import { isObject, type Json, type JsonObject } from '../../../../schemas/json.js';
import { READS_ENVIRONMENT, type Spot } from './spot.js';

interface Node {
  typename: string;
  fields: string[];
  value?: unknown;
  name?: Node;
  val?: Node;
}

const SAFE_NODES = new Set(
  `Root NodeList Output TemplateData Literal Symbol Group Array LookupVal Filter If InlineIf For Set In Or And Not
   Add Concat Sub Mul Div FloorDiv Mod Pow Neg Pos Compare CompareOperand`.split(/\s+/),
);
const SAFE_FILTERS = new Set(
  `abs capitalize center d default dump e escape first float indent int join last length list load lower nl2br
   replace reverse round safe string striptags title trim truncate upper urlencode wordcount`.split(/\s+/),
);
export const setByRun = (name: string) => `uses ${name}, which promptfoo sets only as it runs`;
const REFUSED_NAMES = new Map([
  ['env', READS_ENVIRONMENT],
  ...['__evalId', '__evalStepId', '__repeatIndex'].map((name) => [name, setByRun(name)] as const),
  ['_conversation', 'uses earlier tests as a conversation, and rows here are independent'],
]);

const engine = new nunjucks.Environment([], { autoescape: false }).addFilter('load', JSON.parse);
// Nunjucks exports its parser without types.
const { parser } = nunjucks as unknown as { parser: { parse(source: string): Node } };
const compiled = new Map<string, { template: nunjucks.Template; names: string[] }>();

export const isTemplate = (text: string) => /\{[{%#]/.test(text);

function* nodesIn(node: unknown): Generator<Node> {
  if (Array.isArray(node)) for (const item of node) yield* nodesIn(item);
  else if (typeof node === 'object' && node !== null && 'typename' in node) {
    yield node as Node;
    // A `set` block keeps its body outside its fields.
    for (const field of new Set([...(node as Node).fields, 'body'])) yield* nodesIn(Object(node)[field]);
  }
}

function objectionTo({ typename, value, name, val }: Node): string | undefined {
  if (typename === 'FunCall') return 'calls a function, and an import runs no code';
  if (!SAFE_NODES.has(typename)) return `uses Nunjucks' ${typename}, which is not translated`;
  if (typename === 'Filter' && !SAFE_FILTERS.has(String(name?.value)))
    return `uses the filter "${name?.value}", which is not translated`;
  if (typename === 'LookupVal' && val?.typename !== 'Literal') return 'looks up a computed key';
  if (typename !== 'Symbol') return undefined;
  // Nunjucks copies names into the JavaScript that it compiles.
  return /^[\p{L}\p{N}_$]+$/u.test(String(value))
    ? REFUSED_NAMES.get(String(value))
    : 'has a name with punctuation';
}

function compile(source: string, spot: Spot) {
  let entry = compiled.get(source);
  if (entry) return entry;
  const nodes = [...nodesIn(orRefuse(spot, () => parser.parse(source)))];
  const objection = nodes.map(objectionTo).find(Boolean);
  if (objection) spot.refuse(objection);
  const names = nodes.filter(({ typename }) => typename === 'Symbol').map(({ value }) => String(value));
  entry = { template: new nunjucks.Template(source, engine), names };
  compiled.set(source, entry);
  return entry;
}

function orRefuse<T>(spot: Spot, call: () => T): T {
  try {
    return call();
  } catch (error) {
    return spot.refuse(
      `fails as a Nunjucks template: ${String(Object(error).message).split('\n').at(-1)?.trim()}`,
    );
  }
}

/** Each use of a variable, in order. */
export const namesIn = (source: string, spot: Spot) => compile(source, spot).names;

export function render(source: string, vars: JsonObject, spot: Spot): string {
  if (!isTemplate(source)) return source;
  const { template } = compile(source, spot);
  return orRefuse(spot, () => template.render(vars));
}

export function mapTexts(value: Json, map: (text: string) => Json): Json {
  if (typeof value === 'string') return map(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, map));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, mapTexts(field, map)]));
}
