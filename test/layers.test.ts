// The linter is what keeps imports running one way, so each forbidden line is shown to fail it.
import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';

/** Lowest first. */
const LAYERS = [['schemas'], ['core'], ['proxies'], ['store'], ['platform', 'views', 'apps']];

const folderOf = (name) =>
  ['schemas', 'registry', 'services'].includes(name) ? name : `orchestrator/${name}`;
const importing = (from, to) => [from, `export * from '${relative(folderOf(from), folderOf(to))}/x.js';`];

/** The lines that the linter lets through, each in a file of its own in the folder named. */
async function admitted(lines) {
  const cwd = mkdtempSync(join(tmpdir(), 'evalmesh-layers-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  copyFileSync('biome.json', join(cwd, 'biome.json'));
  const files = lines.map(([name, line], at) => {
    const file = join(folderOf(name), `probe-${at}.ts`);
    mkdirSync(dirname(join(cwd, file)), { recursive: true });
    writeFileSync(join(cwd, file), line);
    return file;
  });
  const options = ['--vcs-enabled=false', '--reporter=github', '--max-diagnostics=none'];
  const { stdout } = await execa('biome', ['lint', ...options], {
    cwd,
    preferLocal: true,
    localDir: '.',
    reject: false,
  });
  const refusals = stdout.split('\n').filter((line) => /^::error title=\S+Restricted/.test(line));
  return lines.filter((_, at) => !refusals.some((refusal) => refusal.includes(`${files[at]},`)));
}

test('every folder is in a layer', () => {
  expect(LAYERS.flat()).toEqual(expect.arrayContaining(readdirSync('orchestrator')));
});

test('a layer may import those below it, and none above', async () => {
  const pairs = LAYERS.flatMap((layer, at) =>
    layer.flatMap((lower) =>
      LAYERS.slice(at + 1)
        .flat()
        .map((upper) => [lower, upper]),
    ),
  );
  const upward = pairs.map(([lower, upper]) => importing(lower, upper));
  const downward = pairs.map(([lower, upper]) => importing(upper, lower));
  expect(await admitted([...upward, ...downward])).toEqual(downward);
});

test('services import nothing of the orchestrator', async () => {
  const lines = LAYERS.flat().map((name) => importing('services', name));
  expect(await admitted(lines)).toEqual([importing('services', 'schemas')]);
});

test('the Core and its schemas reach no I/O, clock, environment or random source', async () => {
  const modules = ['node:fs', 'fs', 'undici', '@nats-io/jetstream', '@connectrpc/connect'];
  const effects = [
    ...modules.map((name) => `import('${name}')`),
    'Math.random()',
    'crypto.randomUUID()',
    'Date.now()',
    'globalThis.Date.now()',
    'performance.now()',
    'setTimeout(String)',
    'AbortSignal.timeout(1)',
    'process.env',
    'fetch("")',
    'console.log()',
  ];
  const lines = ['core', 'schemas'].flatMap((name) => [
    ...effects.map((effect) => [name, `export const value = ${effect};`]),
    importing(name, 'services'),
  ]);
  expect(await admitted([...lines, ['core', "export * from 'node:crypto';"]])).toEqual([]);
});
