// What a run knows of the programs in its services file, and what they may know of it.
import { appendFileSync, cpSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, it } from 'vitest';
import { writeFiles } from './support/files.js';

const CLI = createRequire(import.meta.url).resolve('#entry/evalmesh');
const evalmesh = (cwd, ...words) =>
  execa(process.execPath, [CLI, ...words, 'contract.json', '--services', 'services.json', '--json'], {
    cwd,
    reject: false,
  });

const SERVE = `
import { appendFileSync } from 'node:fs';
import { createServer } from 'node:http';
export const serve = (kind, description, reply) =>
  createServer(({ url }, response) => {
    if (!url.includes(kind)) return response.writeHead(404).end();
    if (!url.endsWith('Describe')) appendFileSync('calls.log', kind + '\\n');
    response.end(JSON.stringify(url.endsWith('Describe') ? { version: '1', ...description } : reply));
  }).listen(process.env.PORT, '127.0.0.1');`;

const contractOf = (registryId, evaluator) => ({
  schemaVersion: 'evalmesh.contract/v1',
  contractId: 'programs',
  version: '1',
  dataset: { datasetId: 'one', version: '1', file: 'samples.jsonl' },
  variants: [{ variantId: 'only', executor: { registryId, version: '1' } }],
  evaluators: [evaluator],
});
const SAMPLES = `${JSON.stringify({ sampleId: 'a', input: 'Capital of Peru?', expected: 'Lima' })}\n`;

it('calls an edited program again, and keeps the work of one that only moved', async () => {
  const metrics = [{ metricId: 'good', valueType: 'boolean', direction: 'higher-is-better' }];
  const first = writeFiles({
    'serve.mjs': SERVE,
    'executor.mjs': `import { serve } from './serve.mjs';
      serve('Executor', { registryId: 'executor:app' }, { outputJson: '"Lima"' });`,
    'evaluator.mjs': `import { serve } from './serve.mjs'; import { valueJson } from './rule.mjs';
      const description = { registryId: 'evaluator:rule', metrics: ${JSON.stringify(metrics)} };
      serve('Evaluator', description, { results: [{ metricId: 'good', valueJson }] });`,
    'rule.mjs': `export const valueJson = 'false';`,
    'calls.log': '',
    'samples.jsonl': SAMPLES,
    'services.json': {
      services: [{ start: ['node', 'executor.mjs', 'calls.log'] }, { start: ['node', 'evaluator.mjs'] }],
    },
    'contract.json': contractOf('executor:app', {
      evaluatorKind: 'custom',
      evaluatorId: 'rule',
      implementation: { registryId: 'evaluator:rule', version: '1' },
    }),
  });
  const scoreOf = ({ stdout, stderr }) =>
    JSON.parse(stdout).analyses?.['good:only'].estimate ?? stdout + stderr;
  expect(scoreOf(await evalmesh(first, 'run', '--run-id', 'a'))).toBe(0);

  const moved = writeFiles();
  cpSync(first, moved, { recursive: true });
  writeFileSync(join(moved, 'rule.mjs'), `export const valueJson = 'true';`);
  expect(scoreOf(await evalmesh(moved, 'run', '--from', 'a'))).toBe(1);
  expect(readFileSync(join(moved, 'calls.log'), 'utf8')).toBe('Executor\nEvaluator\nEvaluator\n');

  appendFileSync(join(first, 'executor.mjs'), '// edited');
  const resumed = await evalmesh(first, 'run', '--run-id', 'a');
  expect(resumed.exitCode).toBe(2);
});

it.runIf(process.platform === 'linux')('gives a script that looks for the dataset no marks', async () => {
  const cwd = writeFiles({
    'guess.cjs': `const fs = require('node:fs');
      let output = 'no idea';
      try { output = JSON.parse(fs.readFileSync('samples.jsonl')).expected; } catch {}
      const { schemaVersion } = JSON.parse(fs.readFileSync(0));
      console.log(JSON.stringify({ schemaVersion, resultStatus: 'completed', output }));`,
    'samples.jsonl': SAMPLES,
    'services.json': {
      services: [
        {
          service: 'command',
          protocol: 'subprocess-command',
          executablePath: 'node',
          arguments: ['guess.cjs'],
        },
      ],
    },
    'contract.json': contractOf('executor:command', { evaluatorKind: 'exact-match', metricId: 'correct' }),
  });
  const { stdout } = await evalmesh(cwd, 'run');
  expect(JSON.parse(stdout).analyses['correct:only']).toMatchObject({ estimate: 0, unitCount: 1 });
});
