// How the command line shows the metrics of which no single trial has a value.
import { expect, test } from 'vitest';
import { evalmesh } from '../support/cli.js';
import { project } from '../support/manual.js';
import { served, solver } from '../support/runs.js';

async function start(contract) {
  const { executor, calls } = solver({
    execute: ({ trialIndex }) => ({ output: trialIndex ? 'no' : 'yes' }),
  });
  const cwd = project({
    's.yaml': { services: [{ url: (await served(executor)).url }] },
    'rows.csv': 'id,input,expected\na,1,yes\nb,2,no\n',
    'c.yaml': {
      contractId: 'c',
      dataset: 'rows.csv',
      variants: [{ variantId: 'v', executor: 'solver' }],
      ...contract,
    },
  });
  return { cwd, calls, run: (...words) => evalmesh(cwd, 'run', 'c.yaml', '--services', 's.yaml', ...words) };
}

test('a sample shows its pass@k once, over its trials', async () => {
  const rate = (evaluatorKind, metricId) => ({ evaluatorKind, metricId, sourceMetricId: 'correct', k: 2 });
  const { cwd, run } = await start({
    experiment: { trials: 3 },
    evaluators: [{ evaluatorKind: 'exact-match' }, rate('pass-at-k', 'any'), rate('pass-all-k', 'both')],
  });
  await run('--run-id', 'r');
  const { stdout } = await evalmesh(cwd, 'sample', 'r', 'a');
  expect(stdout.match(/(any|both): .*/g)).toEqual([
    'any: 66.7%, from 1 of 3 scored trials',
    'both: 0.0%, from 1 of 3 scored trials',
  ]);
  const page = await evalmesh(cwd, 'export', 'r', '--format', 'html', '--gold');
  expect(page.stdout, page.stderr).toContain('66.7%, from 1 of 3 scored trials');
});

test('compare says how to compare an F1, and that way makes no call', async () => {
  const { cwd, run, calls } = await start({
    evaluators: [{ evaluatorKind: 'classification', evaluatorId: 'intent' }],
  });
  for (const runId of ['a', 'b']) await run('--run-id', runId);
  const { stdout, exitCode } = await evalmesh(cwd, 'compare', 'a', 'b');
  expect(exitCode).toBe(3);
  expect(stdout.replace(/\s+/g, ' ')).toMatch(
    /intent.macro-f1 \(v\) can be compared only .* --baseline a; add --from b/,
  );
  const followed = await run('--baseline', 'a', '--from', 'b', '--json');
  expect(JSON.parse(followed.stdout).analyses['intent.macro-f1:v-vs-baseline'].estimate).toBe(0);
  expect(calls).toHaveLength(4);
});
