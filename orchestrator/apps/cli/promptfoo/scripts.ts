// The config's code, which is gathered for the generated evaluator. It is compiled to check it, and never run.
import { relative, sep } from 'node:path';
import { compileFunction } from 'node:vm';
import { type Spot, textIn } from './spot.js';

/** What promptfoo hands to scripts, and the evaluator cannot. */
const ABSENT =
  /\b(providerResponse|logProbs)\b|context(?:\W{1,3}|\.get\(.)(provider|trace|metadata|response)\b/;
const TEST_PART = /context(?:\W{1,3}|\.get\(.)test(?:\W{1,4}|\W{0,2}\.get\(.)(assert|options|provider)\b/;
const PROMPT = /context(?:\W{1,3}|\.get\(.)(prompt)\b/;

export class Scripts {
  /** Names by the JavaScript that defines them, so that rows share equal code. */
  readonly #names = new Map<string, string>();
  readonly #pythonPaths = new Map<string, string>();
  /** The Python files that the evaluator runs. */
  readonly identityFiles = new Set<string>();
  readsPrompt = false;

  /** `directory` is where the evaluator will be. */
  constructor(readonly directory: string) {}

  get isEmpty(): boolean {
    return this.#names.size === 0;
  }

  assertion(language: string, code: string, spot: Spot): string {
    if (spot.isFile) {
      this.readsPrompt = true;
      return this.#file(spot, 'get_assert', language);
    }
    this.readsPrompt ||= /\bprompt\b/.test(code);
    if (language === 'python') return this.#python(code, spot);
    const body = code.trimEnd();
    return this.#function(['output', 'context'], body.includes('\n') ? [body] : returning(body), spot);
  }

  transform(spot: Spot): string {
    if (spot.isFile) return this.#file(spot, 'get_transform');
    const code = spot.with(spot.json).text;
    checkContext(code, spot, PROMPT);
    return this.#function(['output', 'context'], [code.includes('\n') ? code : `return ${code}`], spot);
  }

  transformResponse(spot: Spot): string {
    if (spot.isFile) return this.#file(spot, '', 'javascript');
    const code = spot.with(spot.json).text.trim();
    const call = /^(\(.*?\)\s*=>|function\s*\()/.test(code) ? '(json, text, context)' : '';
    return this.#function(['json', 'text', 'context'], [`return (${code})${call};`], spot);
  }

  /** A CommonJS file, since promptfoo runs inline code outside strict mode. */
  files(): Record<string, string> {
    if (this.isEmpty) return {};
    const entries = [...this.#names].map(([code, name]) => `exports.${name} = ${code};\n`);
    const python = [...this.#pythonPaths].map(([source, path]) => [path, source]);
    const header =
      '// The code of the promptfoo config. Samples and evaluator.mjs refer to it by these names.\n';
    return { 'scripts.cjs': [header, ...entries].join('\n'), ...Object.fromEntries(python) };
  }

  pathTo(file: string): string {
    return relative(this.directory, file)
      .replaceAll(sep, '/')
      .replace(/^(?!\.\.\/)/, './');
  }

  #add(code: string): string {
    const name = this.#names.get(code) ?? `script${this.#names.size + 1}`;
    this.#names.set(code, name);
    return name;
  }

  /** Takes the first of these bodies that compiles. */
  #function(parameters: string[], bodies: string[], spot: Spot): string {
    const body = bodies.find(compiles) ?? spot.refuse('is not valid JavaScript');
    checkContext(body, spot);
    return this.#add(`function (${parameters.join(', ')}, process) {\n${body}\n}`);
  }

  #python(code: string, spot: Spot): string {
    checkContext(code, spot);
    const lines = code.includes('\n') ? code.trimEnd().split('\n') : [`return ${code}`];
    const source = `import json\n\n\ndef get_assert(output, context):\n${lines.map((line) => `    ${line}\n`).join('')}`;
    const path = this.#pythonPaths.get(source) ?? `python/assertion_${this.#pythonPaths.size + 1}.py`;
    this.#pythonPaths.set(source, path);
    return this.#pythonFile(path, 'get_assert');
  }

  #pythonFile(path: string, name: string): string {
    this.identityFiles.add(path);
    return this.#add(`{ python: ${JSON.stringify(path)}, name: ${JSON.stringify(name)} }`);
  }

  /** The file stays where it is, beside whatever it imports. */
  #file(spot: Spot, pythonName: string, language?: string): string {
    const [, path, extension, name] = /^(.*\.([cm]?js|py))(?::([\w.]+))?$/.exec(spot.text) ?? [];
    const isPython = extension === 'py';
    if (!path || (language && isPython !== (language === 'python')))
      return spot.refuse(`must be a ${language === 'python' ? '.py' : '.js, .cjs or .mjs'} file`);
    const [file = ''] = spot.with(path).files();
    checkContext(textIn(file), spot);
    if (pythonName === 'get_transform') checkContext(textIn(file), spot, PROMPT);
    if (isPython) return this.#pythonFile(this.pathTo(file), name ?? pythonName);
    const specifier = JSON.stringify(this.pathTo(file).replace(/[%#?]/g, encodeURIComponent));
    return this.#add(`{ module: () => import(${specifier}), name: ${JSON.stringify(name ?? 'default')} }`);
  }
}

function checkContext(code: string, spot: Spot, absent = ABSENT): void {
  const uncommented = code.replace(/^\s*(\/\/|\/?\*|#).*/gm, '');
  const [, field, other] = absent.exec(uncommented) ?? [];
  const name = field ?? other ?? TEST_PART.exec(uncommented)?.[1]?.replace(/^/, 'test.');
  if (name) spot.refuse(`reads context.${name}, which it would not be given here`);
}

/** One line is an expression, or declarations and then an expression. */
function returning(line: string): string[] {
  const code = line.trim().replace(/;+$/, '');
  if (!/^(const|let|var)\s/.test(code)) return [`return ${code}`];
  // A semicolon that ends a statement has whole statements on both sides.
  const splits = [...code.matchAll(/;/g)]
    .reverse()
    .map(({ index }) => [code.slice(0, index), code.slice(index + 1)]);
  return [
    ...splits.filter(([head = '']) => compiles(head)).map(([head, last]) => `${head}; return ${last}`),
    code,
  ];
}

function compiles(body: string): boolean {
  try {
    compileFunction(body);
    return true;
  } catch {
    return false;
  }
}
