import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { digestJson } from '../schemas/json.js';
import { descendantsOf, evalmesh, survivorsAmong } from './support/cli.js';
import { writeFiles } from './support/files.js';
import { plainSolver } from './support/plain-solver.js';
import { testReplica } from './support/replica.js';
import { contractOf, samplesOf, served, solver } from './support/runs.js';

const PATIENTLY = { timeout: 60_000 };
const jsonl = (rows) => rows.map((row) => JSON.stringify(row)).join('\n');
const paste = (cwd, line) => execa(line, { cwd, shell: true, reject: false });
const commandsIn = (text) => text.split('\n').filter((line) => line.startsWith('  node '));

/** Returns the function that gives all that a stream has said so far. */
function heard(stream) {
  let text = '';
  stream.on('data', (chunk) => (text += chunk));
  return () => text;
}

/** A directory with 40 samples, and an executor that this process serves. */
async function project(behaviour = {}) {
  const { executor, calls } = solver(behaviour);
  const { url } = await served(executor);
  const cwd = writeFiles({ 'samples.jsonl': jsonl(samplesOf(40)) });
  const write = (changes = {}) => {
    const dataset = { datasetId: 'numbers', version: '1', file: 'samples.jsonl' };
    writeFileSync(join(cwd, 'contract.yaml'), stringify(contractOf(0, { dataset, ...changes })));
  };
  write();
  const cli = (...words) => evalmesh(cwd, ...words);
  return {
    cwd,
    url,
    calls,
    write,
    cli,
    run: (...flags) => cli('run', 'contract.yaml', '--service', url, ...flags),
  };
}

const withExecutor = (changes) => ({
  variants: contractOf(0).variants.map((variant) => ({
    ...variant,
    executor: { ...variant.executor, ...changes },
  })),
});

describe('evalmesh run', () => {
  it('prints a finished run again, refuses another plan under its id, and reuses it with no service', async () => {
    const { run, cli, calls, write } = await project();
    const first = await run('--run-id', 'r1', '--json');
    expect(first.exitCode).toBe(0);
    expect(JSON.parse(first.stdout)).toMatchObject({
      runId: 'r1',
      status: 'completed',
      planDigest: expect.stringMatching(/^sha256:/),
      coverage: { execution: { planned: 80, succeeded: 80, failed: 0 } },
      analyses: { 'correct:new-vs-old': { estimate: 0.5, lower: expect.any(Number), unitCount: 40 } },
      decision: { decisionStatus: 'decided', verdict: 'PROGRESS' },
    });
    expect((await run('--run-id', 'r1', '--json')).stdout).toBe(first.stdout);

    write({ decision: { ...contractOf(0).decision, threshold: 0.9 } });
    expect(await run('--run-id', 'r1')).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('decision.threshold'),
    });
    const stricter = await cli('run', 'contract.yaml', '--from', 'r1', '--run-id', 'r2');
    expect(stricter.stdout).toMatch(/^REGRESSION.*Reused 80 calls from run r1/s);
    expect(stricter.exitCode).toBe(1);
    expect(calls).toHaveLength(80);

    expect(await cli('show', 'r2')).toMatchObject({ exitCode: 1, stdout: stricter.stdout });
    const { runs } = JSON.parse((await cli('runs', '--json')).stdout);
    expect(runs.map(({ runId, verdict }) => [runId, verdict])).toEqual([
      ['r2', 'REGRESSION'],
      ['r1', 'PROGRESS'],
    ]);
  });

  it('scores recorded outputs later, and says when there are too few samples', async () => {
    const { run, cli, calls, cwd } = await project();
    writeFileSync(join(cwd, 'samples.jsonl'), jsonl(samplesOf(5)));
    expect(await run('--execute-only', '--run-id', 'outputs')).toMatchObject({ exitCode: 0 });
    const scored = await cli('run', 'contract.yaml', '--from', 'outputs');
    expect(scored.stdout).toMatch(/^NO VERDICT.*About \d+ more samples/s);
    expect(scored.exitCode).toBe(3);
    expect(calls).toHaveLength(10);
  });

  it('exits 4 for failed calls without a decision, and repeats only those', async () => {
    let isBroken = true;
    const { run, calls, write } = await project({
      execute: ({ input }) =>
        isBroken && input < 2 ? { failure: { code: 'timeout', message: 'private' } } : undefined,
    });
    write({ decision: undefined });
    const broken = await run('--run-id', 'broken');
    expect(broken.stdout).toMatch(/^INCOMPLETE.*4 calls failed.*no answer within the time limit/s);
    expect(broken.stdout + broken.stderr).not.toContain('private');
    expect(broken.exitCode).toBe(4);
    isBroken = false;
    expect(await run('--from', 'broken', '--retry-failed')).toMatchObject({ exitCode: 0 });
    expect(calls).toHaveLength(84);
  });

  it.each([
    [
      'an unknown field',
      { experimnet: {} },
      /contract.yaml:\d+: experimnet: unknown field; did you mean "experiment"/,
    ],
    [
      'an unregistered version',
      withExecutor({ version: '2' }),
      /contract.yaml:\d+: variants\[0\].executor.*solver@2/,
    ],
    [
      'a wrong configDigest',
      withExecutor({ configDigest: digestJson(0) }),
      /contract.yaml:\d+: variants\[0\].executor.configDigest/,
    ],
    [
      'a duplicate sample id',
      { dataset: { datasetId: 'd', version: '1', file: 'twice.csv' } },
      /twice.csv:4: sampleId: .*"a"/,
    ],
    [
      'writerMode: disabled',
      { policy: { eventDelivery: { writerMode: 'disabled' } } },
      /contract.yaml:\d+: policy.eventDelivery.writerMode/,
    ],
  ])('exits 2 for %s, before any call', async (_, changes, message) => {
    const { run, calls, write, cwd } = await project();
    writeFileSync(join(cwd, 'twice.csv'), 'id,input,expected\na,1,yes\n\na,2,yes\n');
    write(changes);
    const { exitCode, stderr, stdout } = await run('--json');
    expect(stderr).toMatch(message);
    expect(JSON.parse(stdout).error.message).toMatch(message);
    expect([exitCode, calls.length]).toEqual([2, 0]);
  });

  it.each([
    [['run'], 'missing required argument'],
    [['run', 'absent.yaml'], 'absent.yaml: does not exist'],
    [['run', 'c.yaml', '--retry-failed'], 'needs --from'],
    [['run', 'c.yaml', '--service', 'services.yaml'], 'for a file of services, use --services'],
    [['run', 'c.yaml', '--services', 'http://localhost:8081'], 'of a running service, use --service'],
    [['run', resolve('examples/starter/services.yaml')], 'services.yaml: is not a contract'],
    [
      ['run', resolve('examples/starter/contract.yaml')],
      `add --services ${resolve('examples/starter/services.yaml')}`,
    ],
    [
      ['run', resolve('examples/starter/contract.yaml'), '--service', 'http://127.0.0.1/?a'],
      "error: a service's URL",
    ],
    [['show', 'absent'], '"evalmesh runs" lists the ids'],
    [['runs', '--server', 'nonsense'], 'must be a URL'],
    [['run', 'bad\x1b[2J.yaml'], 'bad\\u001b[2J.yaml'],
  ])('exits 2 for the usage %j', async (words, message) => {
    expect(await evalmesh(writeFiles(), ...words)).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining(message),
    });
  });
});

describe('an interrupted run', () => {
  const idle = `require('node:http').createServer((_, response) => response.end('{"registryId":"executor:idle","version":"1"}')).listen(process.env.PORT)`;

  /** Its calls hang from the thirtieth on, until `release`. */
  async function startStuck(changes = {}) {
    const gate = new AbortController();
    const released = once(gate.signal, 'abort');
    const stuck = await project({
      capabilities: { maxInFlight: 2 },
      async execute({ input, config }) {
        if (stuck.calls.length >= 30) await released;
        const usage = { providerCost: { amount: 0.01, currency: 'USD' } };
        return { output: input % 10 < config.skill ? 'yes' : 'no', usage };
      },
    });
    stuck.write(changes);
    writeFileSync(
      join(stuck.cwd, 'services.json'),
      JSON.stringify({ services: [{ start: ['node', '-e', idle] }] }),
    );
    const again = (...flags) => stuck.run('--services', 'services.json', '--run-id', 'stuck', ...flags);
    const running = again('--json');
    await expect.poll(() => stuck.calls.length, PATIENTLY).toBe(31);
    const started = await descendantsOf(running.pid);
    expect(started.length).toBeGreaterThanOrEqual(3);
    onTestFinished(() => gate.abort());
    return { ...stuck, running, started, again, release: () => gate.abort() };
  }

  async function startFollower(again) {
    const following = again('--json');
    await expect.poll(heard(following.stderr), PATIENTLY).toContain('This command follows it');
    return { following };
  }

  it('is followed by a second command, whose Ctrl-C leaves it alone', async () => {
    const { calls, running, again, release } = await startStuck();
    const [{ following: leaving }, { following }] = await Promise.all([1, 2].map(() => startFollower(again)));
    process.kill(-leaving.pid, 'SIGINT');
    expect((await leaving).exitCode).toBe(130);
    release();
    const { exitCode, stdout } = await running;
    expect(await following).toMatchObject({ exitCode, stdout });
    expect([exitCode, calls.length]).toEqual([0, 80]);
  });

  it('is carried on by its follower when its command is killed', async () => {
    const { calls, running, again, release } = await startStuck();
    const { following } = await startFollower(again);
    running.kill('SIGKILL');
    await running;
    release();
    expect(JSON.parse((await following).stdout).decision.verdict).toBe('PROGRESS');
    expect(calls).toHaveLength(82);
  });

  it('keeps its verdict under a cost limit after SIGKILL, and says that it cost at least so much', async () => {
    const budget = { run: { maxProviderCost: { amount: 5, currency: 'USD' } } };
    const { calls, running, again, release } = await startStuck({ policy: { budget } });
    running.kill('SIGKILL');
    await running;
    release();
    const { exitCode, stdout } = await again();
    expect(stdout).toMatch(/^PROGRESS.*at least 0\.40 USD/s);
    expect([exitCode, calls.length]).toEqual([0, 82]);
  });

  it('can be built on once its command is killed, and not before', async () => {
    const { run, calls, running, release } = await startStuck();
    expect((await run('--from', 'stuck')).stderr).toContain('run stuck is under way');
    running.kill('SIGKILL');
    await running;
    release();
    expect((await run('--from', 'stuck')).stdout).toMatch(/^PROGRESS.*Reused 29 calls/s);
    expect(calls).toHaveLength(82);
  });

  it('says how to resume when a plain service is away at signing, and then only signs', async () => {
    const { url, calls, restart } = await plainSolver(80);
    const { cwd, cli, write } = await project();
    write({ policy: { execution: { maxUnavailableMs: 500 } } });
    const { exitCode, stderr } = await cli('run', 'contract.yaml', '--service', url, '--run-id', 'r');
    expect(stderr).toMatch(/The run has stopped.*executor:solver@1 does not answer/s);
    expect(exitCode).toBe(4);
    expect((await cli('show', 'r')).stdout).toMatch(/at 80 of 80 trials.*the same --run-id/);

    await restart();
    expect((await paste(cwd, commandsIn(stderr)[0])).stdout).toMatch(/^PROGRESS/);
    expect(calls).toHaveLength(80);
  });

  it('leaves no process after Ctrl-C, and resumes with the command that it printed', async () => {
    const { cwd, calls, running, started, release } = await startStuck();
    process.kill(-running.pid, 'SIGINT');
    const { exitCode, stderr } = await running;
    expect(exitCode).toBe(130);
    expect(await survivorsAmong(started)).toEqual([]);

    release();
    const resumed = JSON.parse((await paste(cwd, commandsIn(stderr)[0])).stdout);
    expect(resumed).toMatchObject({ runId: 'stuck', coverage: { execution: { succeeded: 80, failed: 0 } } });
    expect(resumed.analyses['correct:new-vs-old'].estimate).toBe(0.5);
    expect(calls).toHaveLength(82);
  });

  it('leaves no process after SIGKILL either, and can be cancelled', async () => {
    const { cli, running, started } = await startStuck();
    running.kill('SIGKILL');
    await expect.poll(() => survivorsAmong(started), PATIENTLY).toEqual([]);
    expect((await cli('cancel', 'stuck')).stdout).toBe('Run stuck is cancelled.');
    expect(await cli('show', 'stuck')).toMatchObject({
      exitCode: 4,
      stdout: expect.stringMatching(/^CANCELLED/),
    });
  });
});

describe('with --server', () => {
  /** Stands between the command and the server, as a load balancer would. */
  async function startRelay(url) {
    const sockets = [];
    const relay = createServer((near) => {
      sockets.push(near);
      pipeline(near, connect(Number(new URL(url).port), '127.0.0.1'), near, () => {});
    });
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void relay.close());
    return {
      url: `http://127.0.0.1:${relay.address().port}`,
      cut: () => sockets.map((socket) => socket.destroy()),
    };
  }

  it('lets the run go on after Ctrl-C, and follows it past a lost connection', async () => {
    const gate = new AbortController();
    const released = once(gate.signal, 'abort');
    const {
      cli,
      calls,
      url: serviceUrl,
    } = await project({ execute: () => released.then(() => ({ output: 'yes' })) });
    const replica = await testReplica({ services: [serviceUrl] });
    const { url, cut } = await startRelay(replica.url);
    vi.stubEnv('EVALMESH_API_KEY', replica.apiKey);
    onTestFinished(() => void vi.unstubAllEnvs());

    const running = cli('run', 'contract.yaml', '--server', url, '--run-id', 'far');
    await expect.poll(heard(running.stderr), PATIENTLY).toContain('Run far');
    running.kill('SIGINT');
    expect(commandsIn((await running).stderr)[0]).toContain(`show far --wait --server ${url}`);

    const following = cli('run', 'contract.yaml', '--server', url, '--run-id', 'far', '--json');
    const said = heard(following.stderr);
    await expect.poll(said, PATIENTLY).toContain('Run far');
    await expect.poll(() => cut() && said(), PATIENTLY).toContain('trying again');
    gate.abort();
    const { exitCode, stdout } = await following;
    expect(JSON.parse(stdout).coverage.execution).toMatchObject({ succeeded: 80, failed: 0 });
    expect([exitCode, calls.length]).toEqual([3, 80]);
    expect(await cli('show', 'far', '--wait', '--server', url, '--json')).toMatchObject({ exitCode, stdout });
  });
});

describe('a new user', () => {
  it('can run the demo, which leaves no process, and all that it suggests', async () => {
    const cwd = writeFiles();
    const running = evalmesh(cwd, 'demo');
    const started = [];
    for (; running.exitCode === null; await sleep(20)) started.push(...(await descendantsOf(running.pid)));
    expect(new Set(started.map(({ pid }) => pid)).size).toBeGreaterThanOrEqual(4);
    const { exitCode, stdout } = await running;
    expect(stdout).toMatch(/rule-based.*PROGRESS {2}bm25 is better than keyword.*Journal verified/s);
    expect(exitCode).toBe(0);
    expect(await survivorsAmong(started)).toEqual([]);

    const outputs = [];
    for (const line of commandsIn(stdout)) outputs.push(await paste(cwd, line));
    expect(outputs.map(({ exitCode, stderr }) => exitCode && stderr)).toEqual(Array(4).fill(0));
    const starter = await paste(cwd, commandsIn(outputs.at(-1).stdout)[0]);
    expect(starter).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/^PROGRESS/) });
  });

  it("says where a Python project's package is, and loses no file to a second init", async () => {
    const cwd = writeFiles();
    const { stdout } = await evalmesh(cwd, 'init', '--language', 'python');
    expect(stdout).toMatch(/pip install \S*\/services\/python$/m);
    expect(await evalmesh(cwd, 'init')).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('already has'),
    });
  });
});

it('a command that only reads refuses a mistyped --data-dir, and does not create it', async () => {
  const cwd = writeFiles();
  for (const words of [['runs'], ['audit', 'verify', 'r'], ['backup', 'copy']]) {
    expect(await evalmesh(cwd, ...words, '--data-dir', 'typo')).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('typo does not exist'),
    });
  }
  expect(existsSync(join(cwd, 'typo'))).toBe(false);
  expect((await evalmesh(cwd, 'keys', 'create', 'k', '--roles', 'admin', '--data-dir', 'new')).exitCode).toBe(
    0,
  );
});
