// The command against model servers that misbehave as real ones do, under the default policy.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { evalmesh } from '../support/cli.js';
import { writeFiles } from '../support/files.js';
import { standIn } from '../support/stand-in.js';

const PARIS = { body: { choices: [{ message: { content: 'Paris' }, finish_reason: 'stop' }] } };
const inputOf = ({ body }) => body.messages[0].content;

const RUN = ['run', 'contract.json', '--services', 'services.json', '--json'];

function filesFor(url, count, { policy = undefined, service = 'openai' } = {}) {
  const options = {
    openai: { baseUrl: url, api: 'chat' },
    http: {
      endpoint: url,
      body: { model: '{{config.model}}', input: '{{input}}' },
      output: '/choices/0/message/content',
    },
  }[service];
  const samples = Array.from({ length: count }, (_, at) => ({
    sampleId: `s${at}`,
    input: `q${at}`,
    expected: 'Paris',
  }));
  return {
    'services.json': { services: [{ service, ...options }] },
    'contract.json': {
      schemaVersion: 'evalmesh.contract/v1',
      contractId: 'capitals',
      version: '1',
      dataset: { datasetId: 'd', version: '1', samples },
      variants: [
        {
          variantId: 'v',
          executor: { registryId: `executor:${service}`, version: '1', config: { model: 'm' } },
        },
      ],
      evaluators: [{ evaluatorKind: 'exact-match' }],
      policy,
    },
  };
}

async function run(count, answer, settings = {}) {
  const { url, requests } = await standIn(answer);
  const { stdout } = await evalmesh(writeFiles(filesFor(url, count, settings)), ...RUN);
  const { variants, failures } = JSON.parse(stdout);
  const codes = failures
    .filter(({ stage }) => stage === 'execution')
    .map(({ code, count, recovered }) => [code, count, !!recovered]);
  return { succeeded: variants[0].coverage.succeeded, codes: codes.sort(), requests };
}

it("repeats a provider's server errors, and not a request that is too large", async () => {
  const statuses = { q1: [500], q2: [502, 529] };
  const { succeeded, codes, requests } = await run(20, (request) => {
    if (inputOf(request) === 'q3')
      return { status: 429, body: { error: { message: 'Request too large for m' } } };
    const status = statuses[inputOf(request)]?.shift();
    return status ? { status, body: '' } : PARIS;
  });
  expect([succeeded, requests.length]).toEqual([19, 23]);
  expect(codes).toEqual([
    ['provider-error', 3, true],
    ['request-too-large', 1, false],
  ]);
});

it("keeps a 500 from the user's own app as its failure", async () => {
  const { codes, requests } = await run(3, () => ({ status: 500, body: '' }), { service: 'http' });
  expect([codes, requests.length]).toEqual([[['http-500', 3, false]], 3]);
});

it('says what it waits for, during an outage that names a wait of over 30 s', async () => {
  const { url, requests } = await standIn(() => ({
    status: 503,
    headers: { 'retry-after': '45' },
    body: '',
  }));
  const directory = writeFiles(filesFor(url, 40));
  const running = evalmesh(directory, ...RUN);
  for await (const line of running.iterable({ from: 'stderr' }))
    if (line.startsWith('Waiting')) running.kill('SIGINT');
  expect((await running).stderr).toContain('Waiting for executor:openai@1, which is unavailable for now.');
  expect(requests.length).toBeLessThanOrEqual(8);
});

it('loses no call in the queue of a server that works on one at a time', async () => {
  let queue = Promise.resolve(PARIS);
  const oneByOne = () => {
    queue = queue.then(() => sleep(120, PARIS));
    return queue;
  };
  const { succeeded } = await run(50, oneByOne, { policy: { execution: { timeoutMs: 2500 } } });
  expect(succeeded).toBe(50);
});
