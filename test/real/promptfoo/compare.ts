import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, vi } from 'vitest';
import { parse } from 'yaml';
import { cache, newerNode, providePeers } from '../../bench/peers.js';
import { evalmesh } from '../../support/cli.js';
import { writeFiles } from '../../support/files.js';
import { modelAnswering, runImported } from '../../support/promptfoo.js';
import { standIn } from '../../support/stand-in.js';

const PROMPTFOO = join(cache, 'peers/promptfoo/node_modules/.bin/promptfoo');
const OFF = ['TELEMETRY', 'UPDATE', 'SHARING', 'REMOTE_GENERATION', 'REDTEAM_REMOTE_GENERATION'];

export function providePromptfoo() {
  providePeers();
  if (!newerNode() || !existsSync(PROMPTFOO))
    throw new Error('promptfoo needs Node 24, or micromamba to fetch it.');
}

const rounded = (score) => Number(score.toFixed(9));

/** Each side's rows, in one order. A row that promptfoo calls an error has no `pass`. */
export async function compare(files, { answer = modelAnswering(), flags = [] } = {}) {
  const { url, requests } = await standIn(answer);
  const variables = {
    OPENAI_BASE_URL: `${url}/v1`,
    OPENAI_API_KEY: 'stand-in',
    APP_URL: url,
    APP_KEY: 'app',
  };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  const cwd = writeFiles(files);
  const home = writeFiles();

  const imported = await evalmesh(
    cwd,
    'init',
    'imported',
    '--from-promptfoo',
    'promptfooconfig.yaml',
    ...flags,
  );
  expect(imported.exitCode, imported.stderr).toBe(0);
  const args = 'eval --no-cache --no-table --no-progress-bar --no-share --no-write -o theirs.json'.split(' ');
  const off = Object.fromEntries(OFF.map((what) => [`PROMPTFOO_DISABLE_${what}`, '1']));
  // With no other variable, it can find no other provider's key.
  const env = { ...variables, ...off, PATH: process.env.PATH, HOME: home, PROMPTFOO_CONFIG_DIR: home };
  const [lines, { all }] = await Promise.all([
    runImported(cwd),
    execa(newerNode(), [PROMPTFOO, ...args], { cwd, env, extendEnv: false, reject: false, all: true }),
  ]);
  expect(existsSync(join(cwd, 'theirs.json')), all).toBe(true);

  const theirs = JSON.parse(readFileSync(join(cwd, 'theirs.json'), 'utf8')).results.results.map((row) => ({
    test: row.testIdx,
    column: row.promptIdx,
    ...(row.failureReason !== 2 && {
      pass: row.success,
      score: rounded(row.score),
      named: Object.fromEntries(
        Object.entries(row.namedScores).map(([name, score]) => [name, rounded(score)]),
      ),
    }),
  }));
  const { variants } = parse(readFileSync(join(cwd, 'imported/contract.yaml'), 'utf8'));
  const ours = lines.map(({ test, variantId, scores }) => {
    const named = Object.entries(scores).filter(
      ([name, { status }]) => name.startsWith('score.') && status === 'scored',
    );
    return {
      test,
      column: variants.findIndex((variant) => variant.variantId === variantId),
      ...(scores.pass.status === 'scored' && {
        pass: Boolean(scores.pass.value),
        score: rounded(scores.score.value),
        named: Object.fromEntries(
          named.map(([name, { value }]) => [name.slice('score.'.length), rounded(value)]),
        ),
      }),
    };
  });
  const inOrder = (rows) => rows.sort((a, b) => a.test - b.test || a.column - b.column);
  return { theirs: inOrder(theirs), ours: inOrder(ours), requests };
}
