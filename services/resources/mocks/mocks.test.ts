import { appendFileSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { createPrivateDirectory } from '../workspace.js';
import { leaseMocks } from './lease.js';
import { matchesRule } from './match.js';

test.each([
  ['*', 'Anything', true],
  ['Bash', 'exec_command', true],
  ['apply_patch', 'EDIT', true],
  ['web_search', 'WebSearch', true],
  ['github.issues', 'mcp__github__issues', true],
  ['Fetch', 'fetch', false],
  ['Read', 'Write', false],
])('the tool %s against %s: %s', (wanted, called, expected) => {
  expect(matchesRule({ tool: wanted }, called, {})).toBe(expected);
});

test.each([
  [{ file_path: '~/a' }, { file_path: `${homedir()}/a` }, true],
  [{ file_path: 'a' }, { file_path: 'b/a' }, false],
  [{ file_path_endswith: 'a.md' }, { file_path: 'docs\\a.md' }, true],
  [{ file_path_endswith: 'a.md' }, { file_path: 'a.md' }, true],
  [{ file_path_endswith: 'a.md' }, { file_path: 'docs/data.md' }, false],
  [{ url: 'https://a.test/' }, { url: 'https://a.test/' }, true],
  [{ url: 'https://a.test/' }, { url: 'https://a.test/x' }, false],
  [{ url_glob: 'https://*.test/*' }, { url: 'https://a.test/x/y' }, true],
  [{ command_glob: 'git *' }, { command: 'git add\ngit push' }, true],
  [{ command_glob: 'ls ?' }, { command: 'ls a' }, false],
  [{ command_glob: '*' }, {}, false],
  [{ input: { a: { b: 1 } } }, { a: { b: 1, c: 2 }, d: 3 }, true],
  [{ input: { a: [{ b: 1 }] } }, { a: [{ b: 1, c: 2 }] }, false],
  [{ input: { a: 1 } }, { a: '1' }, false],
  [{ input_contains: 'LIMA' }, { a: [null, { b: 'in Lima' }] }, true],
  [{ input_contains: '12' }, { 12: 12 }, false],
  [{ url: 'a', input_contains: 'b' }, { url: 'a' }, false],
])('the match %j against %j: %s', (match, input, expected) => {
  expect(matchesRule({ tool: '*', match }, 'Tool', input)).toBe(expected);
});

test('a glob agrees with the regular expression that it stands for', () => {
  const over = (...letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 7 });
  fc.assert(
    fc.property(over('a', 'b', '*'), over('a', 'b', '\n'), (glob, command) => {
      const expected = new RegExp(`^${glob.replaceAll('*', '.*')}$`, 's').test(command);
      return matchesRule({ tool: '*', match: { command_glob: glob } }, 'Bash', { command }) === expected;
    }),
    { seed: 1, numRuns: 3000 },
  );
});

async function lease(rules) {
  const { path, remove } = await createPrivateDirectory();
  onTestFinished(remove);
  const { environment, readStats } = await leaseMocks({ strict: true, rules }, path);
  const config = environment.OMK_MOCK_MCP_CONFIG_FILE;
  async function connect(server) {
    const client = new Client({ name: 'test', version: '1' });
    await client.connect(
      new StdioClientTransport(JSON.parse(readFileSync(config, 'utf8')).mcpServers[server]),
    );
    onTestFinished(() => client.close());
    return client;
  }
  return { connect, readStats, directory: dirname(config) };
}

test('an MCP client lists and calls mocked tools, and the first match wins', async () => {
  const { connect, readStats } = await lease([
    { tool: 'mcp__crm__find', match: { input: { id: 1 } }, replies: [{ name: 'one' }] },
    { tool: 'Bash', replies: ['unused'] },
    { tool: 'mcp__crm__find', replies: ['other'] },
    { tool: '*', match: { input_contains: 'any' }, replies: ['wild'] },
  ]);
  const client = await connect('crm');
  const call = async (name, input) => {
    const { content, isError } = await client.callTool({ name, arguments: input });
    return isError ? 'denied' : content[0].text;
  };
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(['find']);
  expect(await call('find', { id: 1 })).toBe('{"name":"one"}');
  expect(await call('find', { id: 'any' })).toBe('other');
  expect(await call('delete', { id: 'any' })).toBe('wild');
  expect(await call('delete', {})).toBe('denied');
  expect(readStats()).toEqual({
    hits: 3,
    misses: 1,
    perMock: { 'mcp__crm__find:1': 1, 'Bash:1': 0, 'mcp__crm__find:2': 1, '*:1': 1 },
  });
});

test('racing processes share one sequence, whose last reply repeats', async () => {
  const replies = Array.from({ length: 590 }, (_, index) => String(index));
  const { connect, readStats, directory } = await lease([{ tool: 'Bash', replies }]);
  const clients = await Promise.all([1, 2, 3].map(() => connect('evalmesh-mocks')));
  const results = await Promise.all(
    Array.from({ length: 600 }, (_, index) => clients[index % 3].callTool({ name: 'Bash' })),
  );
  const received = results.map(({ content }) => content[0].text).sort((a, b) => a - b);
  expect(received).toEqual([...replies, ...Array(10).fill('589')]);
  expect(readStats().hits).toBe(600);

  appendFileSync(join(directory, 'hits-0'), 'damage');
  await expect(clients[0].callTool({ name: 'Bash' })).rejects.toThrow('damaged');
});
