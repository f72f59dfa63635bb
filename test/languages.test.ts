// The examples in other languages, through `evalmesh check` and `evalmesh run`.
import { spawnSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { startServices } from '../orchestrator/apps/cli/service/start.js';
import { writeFiles } from './support/files.js';

const { resolve } = createRequire(import.meta.url);
const root = dirname(resolve('evalmesh/package.json'));
const works = (command, ...words) => spawnSync(command, words).status === 0;
const evalmesh = (cwd, ...words) =>
  execa(process.execPath, [resolve('#entry/evalmesh'), ...words, '--json'], { cwd, reject: false });

afterEach(() => vi.unstubAllEnvs());

/** Each readies its example, and returns whether its toolchain is there. */
const TOOLCHAINS = {
  python: () => works('python3', '--version'),
  go: () => works('go', 'version'),
  'python-grpc'(directory) {
    const hasGrpc = () => works('python3', '-c', 'import grpc, google.protobuf');
    // A distribution's packages belong to its own interpreter.
    if (!hasGrpc()) vi.stubEnv('PATH', ['/usr/bin', process.env.PATH].join(delimiter));
    return hasGrpc() && works(join(directory, 'generate.sh'), join(root, 'proto'));
  },
};

test.for([
  ['python', ['executor over connect'], { 'correct:new-vs-old': 2 / 3 }],
  ['python-grpc', ['executor over connect', 'evaluator over grpc'], { 'similarity:new-vs-old': 2 / 3 }],
  [
    'go',
    ['executor over connect', 'judge over connect'],
    { 'correct:new-vs-old': 2 / 3, 'brief:new-vs-old': 2 },
  ],
])(
  'examples/%s passes check, and runs to a verdict',
  { timeout: 300_000 },
  async ([name, kinds, estimates], { skip }) => {
    const directory = join(writeFiles(), name);
    for (const example of ['python', name])
      cpSync(join(root, 'examples', example), join(directory, '..', example), { recursive: true });
    if (!TOOLCHAINS[name](directory)) {
      const message = `examples/${name} was NOT tested: its toolchain is missing; run .ci/toolchains`;
      if (process.env.CI === 'true') throw new Error(message);
      console.warn(message);
      skip(message);
    }

    const { urls, close } = await startServices(join(directory, 'services.yaml'));
    onTestFinished(close);
    const checked = [];
    for (const url of urls) {
      const { exitCode, stdout, stderr } = await evalmesh(directory, 'check', url);
      expect(exitCode, stdout + stderr).toBe(0);
      checked.push(...JSON.parse(stdout).services);
    }
    expect(checked.map(({ kind, protocol }) => `${kind} over ${protocol}`)).toEqual(kinds);
    expect(checked.flatMap(({ findings }) => findings).filter(({ status }) => status !== 'passed')).toEqual(
      [],
    );

    const attached = urls.flatMap((url) => ['--service', url]);
    const { exitCode, stdout, stderr } = await evalmesh(directory, 'run', 'contract.yaml', ...attached);
    expect(exitCode, stderr).toBe(0);
    const { coverage, analyses, decision } = JSON.parse(stdout);
    expect(coverage.execution).toMatchObject({ succeeded: 48, failed: 0 });
    expect(decision.verdict).toBe('PROGRESS');
    for (const [analysisId, estimate] of Object.entries(estimates))
      expect(analyses[analysisId].estimate).toBeCloseTo(estimate);
  },
);
