// The system under test gets no gold, however the contract names its dataset or its workspace.

import { chmodSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { list } from 'tar';
import { expect, it } from 'vitest';
import { loadContract } from '../orchestrator/apps/files/contract.js';
import { evalmesh } from './support/cli.js';
import { writeFiles } from './support/files.js';

const ROWS = '{"id": "a", "input": "q", "expected": "planted"}\n';
const contractOf = (fields) => ({
  contractId: 'c',
  dataset: 'data.jsonl',
  variants: [{ variantId: 'v', executor: 'command' }],
  evaluators: [{ evaluatorKind: 'exact-match' }],
  ...fields,
});
const here = { directory: '.' };
const inWorkspace = (workspace) => ({ variants: [{ variantId: 'v', executor: 'command', workspace }] });

async function packed(directory) {
  const names = [];
  await loadContract(join(directory, 'c.json'), async (file) => {
    if (file.endsWith('.tar')) await list({ file, onReadEntry: ({ path }) => names.push(path) });
    return `sha256:${'0'.repeat(64)}`;
  });
  return names;
}

it.each([
  inWorkspace(here),
  inWorkspace({ default: here, bySampleId: {} }),
  inWorkspace({ bySampleId: { a: here } }),
  {
    dataset: { file: 'data.jsonl' },
    variants: undefined,
    matrix: { executor: 'command', models: ['m'], workspace: here },
  },
  {},
])('packs a workspace without gold (%#)', async (fields) => {
  const controls = Object.keys(fields).length > 0 ? undefined : { workspace: here };
  const directory = writeFiles({
    'c.json': contractOf(fields),
    'data.jsonl': JSON.stringify({ id: 'a', input: 'q', expected: 'planted', controls }),
    '.git/objects/a': 'planted',
    'old/keys/key-1.json': 'secret',
    'old/nats/jetstream/a': 'planted',
    'backup/keys/key-1.json': 'secret',
    'backup/manifest.json': { schemaVersion: 'evalmesh.backup/v1' },
    'out.jsonl': '{"sampleId":"a","variantId":"v","trialIndex":0,"counted":true,"expected":"planted"}',
    'out.csv': '"sampleId","variantId","trialIndex","counted","expected"',
    'app/.git/HEAD': 'kept',
  });
  symlinkSync('data.jsonl', join(directory, 'link'));
  symlinkSync('.git/objects', join(directory, 'objects'));
  expect(await packed(directory)).toEqual(['app/', 'app/.git/', 'app/.git/HEAD']);
});

it("packs the dataset's own folder without the samples", async () => {
  const samples = [{ sampleId: 'a', input: { inputKind: 'text', text: 't' } }];
  const directory = writeFiles({
    'c.json': contractOf({ dataset: 'set', ...inWorkspace({ directory: 'set' }) }),
    'set/a.json': { schemaVersion: 'omk.eval-sample-set/v3', samples },
    'set/app.py': '',
  });
  expect(await packed(directory)).toEqual(['app.py']);
});

it.runIf(process.platform === 'linux')(
  'keeps a script from the gold, and says what it left out',
  async () => {
    const cwd = writeFiles({
      'c.json': contractOf({}),
      'ws.json': contractOf(inWorkspace(here)),
      'data.jsonl': ROWS,
      'services.json': { services: [{ service: 'command', executablePath: './app.mjs' }] },
      'app.mjs': `#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { json } from 'node:stream/consumers';
const { schemaVersion } = await json(process.stdin);
let value;
try { value = readFileSync(new URL('data.jsonl', import.meta.url), 'utf8'); } catch ({ code }) { value = code; }
console.log(JSON.stringify({ schemaVersion, resultStatus: 'completed', output: { value, classification: 'public' } }));`,
    });
    chmodSync(join(cwd, 'app.mjs'), 0o755);
    const command = (line) => evalmesh(cwd, ...line.split(' '));
    await command('run c.json --services services.json --run-id short');
    expect((await command('sample short a')).stdout).toContain('Output: EACCES');

    await command('audit export short --portable --output kept.run');
    const { stderr } = await command('plan ws.json --services services.json');
    expect(stderr).toContain('may hold gold answers or secrets: .evalmesh, data.jsonl, kept.run, ws.json');
  },
  30_000,
);
