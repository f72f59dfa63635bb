// What a run costs and why it failed, as the command line tells it.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, it } from 'vitest';
import { CLI, evalmesh } from './support/cli.js';
import { writeFiles } from './support/files.js';
import { standIn } from './support/stand-in.js';

const RUN = ['run', 'contract.json', '--services', 'services.json'];
const WINDOW = 4;

const contract = (count, policy?) => ({
  schemaVersion: 'evalmesh.contract/v1',
  contractId: 'capitals',
  version: '1',
  dataset: {
    datasetId: 'd',
    version: '1',
    samples: Array.from({ length: count }, (_, at) => ({
      sampleId: `s${at}`,
      input: `Which city has the secret number ${at}?`,
      expected: 'Paris',
    })),
  },
  variants: [
    { variantId: 'v', executor: { registryId: 'executor:openai', version: '1', config: { model: 'm' } } },
  ],
  evaluators: [{ evaluatorKind: 'exact-match' }],
  policy,
});

const servicesAt = (baseUrl, prices?) => ({
  services: [{ service: 'openai', baseUrl, api: 'chat', maxInFlight: WINDOW, prices }],
});

/** At `input: 1`, each call costs a dollar. */
const model = () =>
  standIn(() => ({
    body: {
      choices: [{ message: { content: 'Paris' }, finish_reason: 'stop' }],
      usage: { prompt_tokens: 1_000_000, completion_tokens: 1 },
    },
  }));

it('stops spending within one window of a cap, and spends no more than that without a price', async () => {
  const { url, requests } = await model();
  const policy = { budget: { run: { maxProviderCost: { amount: 10, currency: 'USD' } } } };
  async function runWith(prices) {
    const files = { 'contract.json': contract(100, policy), 'services.json': servicesAt(url, prices) };
    const { stdout, stderr, exitCode } = await evalmesh(writeFiles(files), ...RUN, '--json');
    return { result: stdout && JSON.parse(stdout), stderr, exitCode, calls: requests.splice(0).length };
  }

  const capped = await runWith({ m: { input: 1, output: 0 } });
  expect(capped.result.status).toBe('budget-exhausted');
  expect(capped.calls).toBeGreaterThanOrEqual(10);
  expect(capped.calls).toBeLessThanOrEqual(10 + WINDOW);
  expect(JSON.stringify(capped.result.variants[0].usage.providerCost.USD)).toContain(`:${capped.calls}`);

  const unknown = await runWith({ other: { input: 1, output: 0 } });
  expect(unknown.result.summary).toContain('no cost in USD');
  expect(unknown.calls).toBeLessThanOrEqual(WINDOW);

  const refused = await runWith(undefined);
  expect(refused).toMatchObject({
    exitCode: 2,
    calls: 0,
    stderr: expect.stringContaining('reports no cost'),
  });
});

it('repeats no call when a price is added or changed', async () => {
  const { url, requests } = await model();
  const directory = writeFiles({ 'contract.json': contract(3) });
  async function runWith(input, ...flags) {
    const prices = input && { m: { input, output: 0 } };
    writeFileSync(join(directory, 'services.json'), JSON.stringify(servicesAt(url, prices)));
    const { exitCode } = await evalmesh(directory, ...RUN, ...flags);
    return [exitCode, requests.splice(0).length];
  }
  expect(await runWith(undefined, '--run-id', 'unpriced')).toEqual([0, 3]);
  expect(await runWith(1, '--from', 'unpriced')).toEqual([0, 0]);
  expect(await runWith(1, '--run-id', 'priced')).toEqual([0, 3]);
  expect(await runWith(2, '--from', 'priced')).toEqual([0, 0]);
});

it.each([
  ['The model m does not exist', true],
  ['Cannot read: has the secret\nnumber', false],
  ['Expected "paris"', false],
])("gives a log the provider's reason, unless it quotes the sample: %s", async (message, isShown) => {
  const { url } = await standIn(() => ({ status: 400, body: { error: { message } } }));
  const files = { 'contract.json': contract(2), 'services.json': servicesAt(url) };
  const { stdout } = await evalmesh(writeFiles(files), ...RUN);
  expect(stdout).toContain('http-400');
  expect(stdout.includes(message.slice(0, 10))).toBe(isShown);
});

const EXECUTOR = `
import json, os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("Execute"):
            if request["sampleId"] == "s1":
                raise ValueError("not Paris")
            request["question"]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b'{"registryId": "executor:openai", "version": "1", "capabilities": {"maxInFlight": 4}}')

ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
`;

it("shows a program's traceback once, and its messages only on a terminal", async () => {
  const directory = writeFiles({
    'contract.json': contract(8),
    'services.json': { services: [{ start: ['python3', 'executor.py'] }] },
    'executor.py': EXECUTOR,
  });
  const { stdout, stderr } = await evalmesh(directory, ...RUN);
  expect(stderr).toContain('python3 executor.py printed this traceback');
  expect(stderr.match(/executor.py", line 11, in do_POST/g)).toHaveLength(1);
  expect(stderr).toContain("KeyError: 'question'");
  expect(stderr).toContain('ValueError');
  expect(stdout + stderr).not.toContain('Paris');

  const inTerminal = ['-c', 'import pty, sys; pty.spawn(sys.argv[1:])', process.execPath, CLI, ...RUN];
  const shown = await execa('python3', inTerminal, { cwd: directory, stdin: 'ignore' });
  expect(shown.stdout).toContain('ValueError: not Paris');
});
