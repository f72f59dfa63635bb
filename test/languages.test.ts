// The starters in other languages, through `evalmesh init`, `check` and `run`.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { startServices } from '../orchestrator/apps/cli/service/start.js';
import { evalmesh } from './support/cli.js';
import { writeFiles } from './support/files.js';
import { hasPython, pythonVariables } from './support/python.js';

const hasGo = process.env.CI === 'true' || spawnSync('go', ['version']).status === 0;

afterEach(() => vi.unstubAllEnvs());

test.for([
  ['python', hasPython, ['executor'], { 'correct:new-vs-old': 2 / 3 }],
  ['go', hasGo, ['executor', 'judge'], { 'correct:new-vs-old': 2 / 3, 'brief:new-vs-old': 2 }],
])(
  'the %s starter passes check, and runs to a verdict',
  { timeout: 300_000 },
  async ([language, hasToolchain, kinds, estimates], { skip }) => {
    skip(!hasToolchain, 'its toolchain is missing; run .ci/toolchains');
    for (const [name, value] of Object.entries(pythonVariables())) vi.stubEnv(name, value);
    const directory = writeFiles();
    await evalmesh(directory, 'init', '--language', language);

    const { urls, close } = await startServices(join(directory, 'services.yaml'));
    onTestFinished(close);
    const checked = [];
    for (const url of urls) {
      const { exitCode, stdout, stderr } = await evalmesh(directory, 'check', url, '--json');
      expect(exitCode, stdout + stderr).toBe(0);
      checked.push(...JSON.parse(stdout).services);
    }
    expect(checked.map(({ kind }) => kind)).toEqual(kinds);
    expect(checked.flatMap(({ findings }) => findings).filter(({ status }) => status !== 'passed')).toEqual(
      [],
    );

    const flags = ['--json', ...urls.flatMap((url) => ['--service', url])];
    const { exitCode, stdout, stderr } = await evalmesh(directory, 'run', 'contract.yaml', ...flags);
    expect(exitCode, stderr).toBe(0);
    const { coverage, analyses, decision } = JSON.parse(stdout);
    expect(coverage.execution).toMatchObject({ succeeded: 48, failed: 0 });
    expect(decision.verdict).toBe('PROGRESS');
    for (const [analysisId, estimate] of Object.entries(estimates))
      expect(analyses[analysisId].estimate).toBeCloseTo(estimate);
  },
);
