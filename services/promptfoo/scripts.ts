// Runs the config's own JavaScript and Python, and reads what they return as promptfoo does.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { execa } from 'execa';
import { isObject, type Json, tryParseJson } from '../../schemas/json.js';
import type { Assertion } from '../../schemas/promptfoo.js';
import { messageOf, type Outcome, outcomeOf, Unscored } from './outcome.js';

type Callable = (...args: unknown[]) => unknown;

/** A function, one that a module exports, or one in a Python file. */
export type Script =
  | Callable
  | { module: () => Promise<Record<string, unknown>>; name?: string }
  | { python: string; name: string };

export type Run = (args: unknown[], signal: AbortSignal) => Promise<unknown>;

// The reply has a descriptor of its own, since a script may print.
const PYTHON_CALLER = `
import asyncio, importlib.util, inspect, json, os, sys
path, name = sys.argv[1:]
sys.path.insert(0, os.path.dirname(path))
spec = importlib.util.spec_from_file_location("script", path)
function = sys.modules["script"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(function)
for key in name.split("."):
    function = getattr(function, key)
try:
    value = function(*json.load(sys.stdin.buffer))
    value = asyncio.run(value) if inspect.iscoroutine(value) else value
    reply = json.dumps({"value": value}, default=lambda item: item.tolist() if hasattr(item, "tolist") else vars(item))
except ImportError:
    raise
except Exception as error:
    reply = json.dumps({"error": repr(error)})
with os.fdopen(3, "w") as channel:
    channel.write(reply)
`;

/** Modules are loaded now, so that a broken one stops the run before any paid call. */
export async function loadScript(script: Script, directory: string): Promise<Run> {
  if (typeof script === 'function') {
    // Inline code reaches `require` this way.
    const mainModule = { require: createRequire(join(process.cwd(), 'script.js')) };
    const shim = Object.create(process, { mainModule: { value: mainModule } });
    return async (args) => script(...args, shim);
  }
  if ('python' in script)
    return (args, signal) => runPython(join(directory, script.python), script.name, args, signal);
  const { name = 'default', module } = script;
  const exports = await module();
  const found = [exports[name], Object(exports.default)[name]].find((each) => typeof each === 'function');
  if (!found) throw new Error(`${module} exports no function as "${name}".`);
  return async (args) => found(...args);
}

/** One process compiles them all, so that a slip or a missing Python also stops the run before any paid call. */
export async function checkPython(scripts: Script[], directory: string): Promise<void> {
  const files = scripts.flatMap((script) => ('python' in script ? join(directory, script.python) : []));
  if (files.length === 0) return;
  const code =
    'import json, sys\nfor path in json.load(sys.stdin.buffer): compile(open(path, "rb").read(), path, "exec")';
  await execa(python(), ['-c', code], { input: JSON.stringify(files) });
}

const python = () => process.env.PROMPTFOO_PYTHON || 'python3';

async function runPython(file: string, name: string, args: unknown[], cancelSignal: AbortSignal) {
  const { stdio, stderr, failed, shortMessage } = await execa(python(), ['-c', PYTHON_CALLER, file, name], {
    input: JSON.stringify(args),
    stdio: ['pipe', 'ignore', 'pipe', 'pipe'],
    reject: false,
    cancelSignal,
  });
  if (failed) throw new Unscored('python-failed', stderr || shortMessage?.split('\n').at(-1));
  const { value, error } = JSON.parse(stdio[3]);
  if (error) throw new Error(error);
  return value;
}

/** An exception fails the assertion, with or without `not-`: `JSON.parse(output).ok` relies on that. */
export async function scriptOutcome(call: () => Promise<unknown>, assertion: Assertion): Promise<Outcome> {
  const { type, threshold, not = false } = assertion;
  try {
    const value = type === 'python' ? fromPython((await call()) as Json, threshold) : await call();
    if (typeof value === 'boolean') return outcomeOf(value !== not);
    if (typeof value === 'number' && Number.isFinite(value))
      return { pass: (threshold === undefined ? value > 0 : value >= threshold) !== not, score: value };
    const { pass, score, reason, namedScores } = Object(value);
    if (typeof pass === 'boolean' && Number.isFinite(score) && typeof reason === 'string')
      return { pass: pass !== not, score, reason, namedScores };
    throw new Error('It returned no boolean, number or {pass, score, reason}.');
  } catch (error) {
    if (error instanceof Unscored) throw error;
    return { ...outcomeOf(false), reason: messageOf(error) };
  }
}

/** Python may answer in text and in snake case, and a threshold applies to its objects too. */
function fromPython(value: Json, threshold = -Infinity): unknown {
  if (typeof value === 'string') {
    if (/^(true|false)$/i.test(value)) return /^t/i.test(value);
    if (!value.startsWith('{')) return Number.parseFloat(value);
    return fromPython(tryParseJson(value, JSON.parse) ?? null, threshold);
  }
  if (!isObject(value)) return value;
  const { pass = value.pass_, namedScores = value.named_scores } = value;
  return { ...value, namedScores, pass: pass && Number(value.score) >= threshold };
}
