// `evalmesh/dsh`: the command `/evalmesh` for a running dsh profile.
import { EvalmeshError, refuse } from '../../../schemas/errors.js';
import { integer, optional, strict } from '../../../schemas/fields.js';
import { createValidator } from '../../../schemas/validate.js';
import type { CommandResult, Context, Invocation } from './api.js';
import { evaluate } from './evaluate.js';
import { createObserver } from './observe.js';

export const name = 'evalmesh';
export const inject = ['agents', 'commands', 'systemPrompt', 'tools'];

const USAGE = 'eval FILE [FLAGS] | observe [SESSION]';

const configs = createValidator(
  strict({ cleanupTimeoutMs: optional(integer(1, 2 ** 31 - 1)), consolePort: optional(integer(0, 65_535)) }),
);

export function apply(host: Context, config: unknown): void {
  const { cleanupTimeoutMs = 5000, consolePort } = configs.parse(config ?? {}, [name]);
  const unloaded = new AbortController();
  const observer = createObserver(host, consolePort, unloaded.signal);
  let evaluating: Promise<CommandResult> | undefined;

  async function dispatch({ agent, rawInput, signal: cancelled }: Invocation): Promise<CommandResult> {
    const [verb, ...words] = splitWords(rawInput);
    const signal = AbortSignal.any([cancelled, unloaded.signal]);
    if (verb === 'observe' && words.length <= 1) {
      const [id] = words;
      return {
        kind: 'success',
        text: await (id ? observer.open(id, signal) : observer.list(agent.id, signal)),
      };
    }
    if (verb !== 'eval' || words.length === 0) refuse([], `Write /evalmesh ${USAGE}`);
    if (evaluating) refuse([], 'An evaluation is running in this dsh; wait for it to end');
    evaluating = evaluate({ host, caller: agent, cleanupTimeoutMs }, words, signal);
    return evaluating.finally(() => (evaluating = undefined));
  }

  host.effect(() => () => {
    unloaded.abort();
    return Promise.allSettled([evaluating, observer.closed()]);
  });
  host.commands.register({
    name,
    description: 'Evaluate prompts and skills on this dsh, or open the trace of a finished session',
    input: { hint: USAGE },
    handler: (invocation) =>
      dispatch(invocation).catch((error) => {
        if (error instanceof EvalmeshError) return { kind: 'error', text: error.message };
        throw error;
      }),
  });
}

/** Quotes keep a path with spaces whole. No shell reads the words. */
function splitWords(line: string): string[] {
  return Array.from(
    line.matchAll(/"([^"]*)"|'([^']*)'|\S+/g),
    ([bare, double, single]) => double ?? single ?? bare,
  );
}
