import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { ASSERTIONS, program, scratch, timed } from './harness.js';

const VERSIONS = { braintrust: '3.35.0', promptfoo: '0.126.0' };
export const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'evalmesh');
const prefixOf = (peer) => join(cache, 'peers', peer);
const fetchedNode = join(cache, 'node24', 'bin', 'node');

/** promptfoo needs Node 22 or later. */
export const newerNode = () =>
  Number.parseInt(process.versions.node, 10) >= 24
    ? process.execPath
    : existsSync(fetchedNode) && fetchedNode;

/** Installs the peers, and Node 24 where micromamba is at hand, into the user's cache. */
export function providePeers() {
  const run = (command, ...args) => execFileSync(command, args, { stdio: ['ignore', 'ignore', 'inherit'] });
  for (const [peer, version] of Object.entries(VERSIONS)) {
    if (!existsSync(join(prefixOf(peer), 'node_modules', peer)))
      run(
        'npm',
        'install',
        '--prefix',
        prefixOf(peer),
        '--ignore-scripts',
        '--loglevel=error',
        `${peer}@${version}`,
      );
  }
  try {
    if (!newerNode())
      run('micromamba', 'create', '-y', '-p', join(cache, 'node24'), '-c', 'conda-forge', 'nodejs=24');
  } catch {
    console.error('Without Node 24 or micromamba, promptfoo and the Node 24 rows are left out.');
  }
}

export function braintrust(directory, url, concurrency, node) {
  return timed(
    [
      program('braintrust.js'),
      prefixOf('braintrust'),
      join(directory, 'samples.jsonl'),
      url,
      String(concurrency),
    ],
    { node, env: { HOME: scratch() } },
  );
}

export function promptfoo(directory, url, concurrency) {
  const rows = readFileSync(join(directory, 'samples.jsonl'), 'utf8').trim().split('\n');
  const config = {
    prompts: ['{{input}}'],
    providers: ['old', 'new'].map((label) => ({
      id: url,
      label,
      config: { method: 'POST', body: { input: '{{prompt}}' }, transformResponse: 'json.output' },
    })),
    defaultTest: { assert: ASSERTIONS },
    tests: rows.map((row) => ({ vars: { input: JSON.parse(row).input } })),
  };
  writeFileSync(join(directory, 'promptfoo.json'), JSON.stringify(config));
  const home = scratch();
  const quiet = Object.fromEntries(
    ['TELEMETRY', 'UPDATE', 'SHARING', 'REMOTE_GENERATION'].map((what) => [`PROMPTFOO_DISABLE_${what}`, '1']),
  );
  const args = [
    'eval',
    '-c',
    'promptfoo.json',
    '-j',
    String(concurrency),
    '--no-cache',
    '--no-table',
    '--no-progress-bar',
  ];
  return timed([join(prefixOf('promptfoo'), 'node_modules/.bin/promptfoo'), ...args], {
    node: newerNode(),
    cwd: directory,
    env: { ...quiet, HOME: home, PROMPTFOO_CONFIG_DIR: home },
  });
}
