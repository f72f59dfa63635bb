// The real agents, and stand-in models for them. An agent is only ever started in a network namespace that has
// nothing but loopback.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { execa } from 'execa';
import { describe, expect, it } from 'vitest';
import { standIn } from './stand-in.js';

const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'evalmesh/agents');
export const modules = join(cache, 'node_modules');
const asUser = process.getuid?.() === 0 ? [] : ['--map-root-user'];
const unshare = ['--net', ...asUser, 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];

/** Declares `tests`, whose names start with one of `agents`, and runs `file` again inside a namespace for each. */
export function withLoopbackOnly(file: string, agents: string[], tests: () => void) {
  if (process.env.EVALMESH_TEST_LOOPBACK_ONLY) {
    expect(readFileSync('/proc/net/dev', 'utf8').match(/\w+(?=:)/g)).toEqual(['lo']);
    describe('inside the namespace', tests);
  } else {
    it.for(agents)('runs the real %s', { timeout: 600_000 }, async (agent, { skip }) => {
      const lacking = [
        !existsSync(join(cache, 'installed')) && 'its package (run .ci/agents)',
        agent === 'dsh' && !existsSync(join(cache, 'node')) && 'Node 24 (run .ci/agents with micromamba)',
        spawnSync('unshare', [...unshare, 'true']).status !== 0 && 'a network namespace (unshare and ip)',
      ].filter(Boolean);
      if (lacking.length > 0) {
        process.stderr.write(
          `\nSKIPPED: the real ${agent} was NOT tested, for lack of ${lacking.join(' and ')}\n`,
        );
        skip();
      }
      const inner = ['vitest', 'run', file, '-t', `inside the namespace ${agent}`];
      const env = { EVALMESH_TEST_LOOPBACK_ONLY: '1', NO_COLOR: '1' };
      const { stdout } = await execa('unshare', [...unshare, ...inner], { env, preferLocal: true });
      expect(stdout).toMatch(/Tests +\d+ passed/);
    });
  }
}

export const COMMAND = 'cat notes.txt; env';

export function streaming(eventsFor) {
  return standIn(async ({ body }) => ({
    headers: { 'content-type': 'text/event-stream' },
    body: (await eventsFor(body))
      .map((event) => `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`)
      .join(''),
  }));
}

/** A command may depend on what the model has been told. */
const commandFor = (command, told) =>
  typeof command === 'function' ? command(JSON.stringify(told)) : command;

/** Asks for one shell command if it is offered a shell, and then answers. */
export function codexModel(command = COMMAND, answer = 'yes') {
  return streaming(({ input, tools = [] }) => {
    const calls =
      tools.some(({ name }) => name === 'exec_command') && input.at(-1).type !== 'function_call_output';
    const text = typeof answer === 'function' ? answer(tools) : answer;
    const item = calls
      ? {
          type: 'function_call',
          call_id: 'c',
          name: 'exec_command',
          arguments: JSON.stringify({ cmd: commandFor(command, input), login: false }),
        }
      : { type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] };
    const usage = { input_tokens: 5, output_tokens: 2, total_tokens: 7 };
    return [
      { type: 'response.output_item.done', item },
      { type: 'response.completed', response: { id: 'r', usage } },
    ];
  });
}

export function dshModel(command = COMMAND) {
  return streaming(({ messages }) => {
    const call = {
      name: 'bash',
      arguments: JSON.stringify({ command: commandFor(command, messages), description: 'Read' }),
    };
    const choice = messages.some(({ role }) => role === 'tool')
      ? { delta: { content: 'yes' }, finish_reason: 'stop' }
      : { delta: { tool_calls: [{ index: 0, id: 'c', function: call }] }, finish_reason: 'tool_calls' };
    return [
      { choices: [choice], usage: { prompt_tokens: 5, completion_tokens: 2, prompt_cache_hit_tokens: 1 } },
      '[DONE]',
    ];
  });
}

/** Hands a task to a sub-agent in the background, and has its answer only once that has reported. */
export function delegate({ messages }) {
  const from = (role, text) =>
    messages.some((each) => each.role === role && JSON.stringify(each).includes(text));
  const says = (content) => ({ delta: { content }, finish_reason: 'stop' });
  if (from('user', 'It is 42')) return says('The sub-agent has reported.');
  if (from('user', 'Look it up for me')) return setTimeout(500, says('It is 42'));
  if (from('tool', '')) return says('I am waiting.');
  const call = {
    name: 'subagent',
    arguments: JSON.stringify({ description: 'Ask', prompt: 'Look it up for me' }),
  };
  return { delta: { tool_calls: [{ index: 0, id: 'c', function: call }] }, finish_reason: 'tool_calls' };
}

export const chatEvents = (choice) => [
  { choices: [choice], usage: { prompt_tokens: 5, completion_tokens: 2 } },
  '[DONE]',
];

export function dshOptions() {
  const PATH = `${join(cache, 'node/bin')}:${process.env.PATH}`;
  return { executablePath: join(modules, '.bin/dsh'), environment: { PATH } };
}
