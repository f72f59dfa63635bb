// A script as an executor and a judge, from a services file to a result.
import { chmodSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { writeFiles } from './support/files.js';

// Its first attempt leaves a mark in the workspace and fails. The second finds the mark, and asks a mocked tool.
const AGENT = `#!/usr/bin/env node
import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync } from 'node:fs';
const { schemaVersion, attempt } = JSON.parse(readFileSync(0, 'utf8'));
const respond = (fields) => console.log(JSON.stringify({ schemaVersion, ...fields }));
appendFileSync('notes.txt', '+');
if (attempt.attemptNumber === 1) respond({ resultStatus: 'failed', error: { code: 'flaky', stage: 'execution' } });
else {
  const input = JSON.stringify({ tool: 'shell', input: { command: 'git status' } });
  const { reply } = JSON.parse(execFileSync(process.env.EVALMESH_MOCK_HOOK, { input }));
  const trace = { schemaVersion: 'omk.source-neutral-trace/v2', turns: [], toolCalls: [], numTurns: 1, fullNumTurns: 1, numSubAgents: 0 };
  const wrap = (value) => ({ value, classification: 'public' });
  respond({ resultStatus: 'completed', output: wrap(readFileSync('notes.txt', 'utf8') + reply), trace: wrap(trace) });
}`;

const JUDGE = `#!/bin/sh
echo '{"scores": [{"metricId": "tidy", "score": 4, "reason": "Short."}]}'`;

function run(options) {
  const sample = (sampleId) => ({
    sampleId,
    input: { inputKind: 'text', text: 'Is the tree clean?' },
    executionContext: {
      cwd: 'workspace',
      mocks: [{ tool: 'Bash', match: { command_glob: 'git *' }, return_seq: ['clean', 'dirty'] }],
    },
    evaluationContext: {
      assertions: [
        { type: 'equals', value: 'start++clean' },
        { type: 'mock_hit', value: 'Bash:1' },
      ],
    },
  });
  const judge = { memberId: 'a', model: 'm', judge: { registryId: 'judge:script', version: '1' } };
  const cwd = writeFiles({
    'agent.mjs': AGENT,
    'judge.sh': JUDGE,
    'workspace/notes.txt': 'start',
    'samples.json': JSON.stringify({
      schemaVersion: 'omk.eval-sample-set/v3',
      samples: ['a', 'b'].map(sample),
    }),
    'services.json': JSON.stringify({
      services: [
        { service: 'command', executablePath: './agent.mjs', ...options },
        { service: 'script-judge', executablePath: './judge.sh' },
      ],
    }),
    'contract.json': JSON.stringify({
      schemaVersion: 'evalmesh.contract/v1',
      contractId: 'agent',
      version: '1',
      dataset: { datasetId: 'chores', version: '1', file: 'samples.json' },
      variants: [{ variantId: 'only', executor: { registryId: 'executor:command', version: '1' } }],
      evaluators: [
        { evaluatorKind: 'criteria' },
        {
          evaluatorKind: 'rubric-judge',
          evaluatorId: 'style',
          rubrics: [{ metricId: 'tidy', criterionId: 'tidy', prompt: 'Grade it.', rubric: '5 is tidy.' }],
          judges: [judge],
        },
      ],
      policy: {
        execution: {
          retry: { maxAttempts: 2, retryableErrorCodes: ['flaky'], backoff: { backoffKind: 'none' } },
        },
      },
    }),
  });
  for (const name of ['agent.mjs', 'judge.sh']) chmodSync(join(cwd, name), 0o755);
  const cli = createRequire(import.meta.url).resolve('#entry/evalmesh');
  return execa(process.execPath, [cli, 'run', 'contract.json', '--services', 'services.json', '--json'], {
    cwd,
    reject: false,
  });
}

test('a script gets its workspace across a retry, and its mocks are counted', async () => {
  const { exitCode, stdout, stderr } = await run({ mockTools: true });
  expect(exitCode, stderr).toBe(0);
  const { coverage, analyses } = JSON.parse(stdout);
  expect(coverage.execution).toMatchObject({ succeeded: 2, failed: 0 });
  expect(analyses).toMatchObject({
    'fact:only': { estimate: 5, unitCount: 2 },
    'behavior:only': { estimate: 5, unitCount: 2 },
    'tidy:only': { estimate: 4, unitCount: 2 },
  });
});

test('a plan with mocks is refused for a script that does not declare them', async () => {
  const { exitCode, stdout, stderr } = await run({});
  expect(exitCode).toBe(2);
  expect(stdout + stderr).toContain('mockInterception');
});
