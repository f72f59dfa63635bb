// The linter is what keeps imports running one way, so each forbidden line is shown to fail it.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { writeFiles } from './support/files.js';

/** The orchestrator's folders, lowest first. */
const LAYERS = ['core', 'proxies', 'store', 'platform', 'views', 'apps'].map(
  (name) => `orchestrator/${name}`,
);

/** What each folder may import. Every other import between two of them must fail. */
const ALLOWED = {
  schemas: [],
  'proto/wire': ['schemas'],
  registry: ['schemas', 'proto/wire'],
  services: ['schemas', 'proto/wire'],
  ...Object.fromEntries(
    LAYERS.map((layer, at) => [layer, ['schemas', 'proto/wire', 'registry', ...LAYERS.slice(0, at)]]),
  ),
  'orchestrator/core': ['schemas'],
};

/** A line in the folder or file `from` that imports the file `to`. */
function importing(from, to) {
  return [from, `export * from '${relative(from.endsWith('.ts') ? dirname(from) : from, to)}';`];
}

/** The files, of those given by path, in which the linter finds a fault under a rule that matches. */
async function refused(files, rule) {
  const cwd = writeFiles({ ...files, 'biome.json': readFileSync('biome.json', 'utf8') });
  const options = ['--vcs-enabled=false', '--reporter=github', '--max-diagnostics=none'];
  const { stdout } = await execa('biome', ['lint', ...options], {
    cwd,
    preferLocal: true,
    localDir: '.',
    reject: false,
  });
  const faults = stdout.split('\n').filter((line) => rule.test(line.split(',')[0]));
  return Object.keys(files).filter((file) => faults.some((fault) => fault.includes(`${file},`)));
}

/** The lines that the linter lets through. A line for a folder gets a file of its own. */
async function admitted(lines) {
  const paths = lines.map(([place], at) => (place.endsWith('.ts') ? place : `${place}/probe-${at}.ts`));
  const files = Object.fromEntries(lines.map(([, line], at) => [paths[at], line]));
  const faulty = await refused(files, /^::error title=\S+Restricted/);
  return lines.filter((_, at) => !faulty.includes(paths[at]));
}

test('every folder of the orchestrator is a layer', () => {
  expect(readdirSync('orchestrator').map((name) => `orchestrator/${name}`)).toEqual(LAYERS.toSorted());
});

test('a folder imports what is below it, and nothing else', async () => {
  const folders = Object.keys(ALLOWED);
  const linesFor = (isWanted) =>
    folders.flatMap((from) =>
      folders.filter((to) => isWanted(from, to)).map((to) => importing(from, `${to}/x.js`)),
    );
  const byPackageName = folders.map((from) => [from, "export * from 'evalmesh/sdk';"]);
  expect(await admitted([...linesFor((from, to) => from !== to), ...byPackageName])).toEqual(
    linesFor((from, to) => ALLOWED[from].includes(to)),
  );
});

test('no other app reaches into the CLI', async () => {
  const apps = readdirSync('orchestrator/apps').filter((name) => name !== 'cli');
  const lines = apps.map((name) => importing(`orchestrator/apps/${name}`, 'orchestrator/apps/cli/x.js'));
  expect(await admitted(lines)).toEqual([]);
});

test('services are imported only where the CLI starts them, and for one export of the library', async () => {
  const library = 'orchestrator/apps/library/core.entry.ts';
  const wrapper = 'services/command/subprocess-command.js';
  const allowed = [
    importing('orchestrator/apps/cli/service', 'services/catalog.js'),
    importing('orchestrator/apps/cli/check/suite/controls.ts', 'services/catalog.js'),
    importing(library, wrapper),
  ];
  const others = ['cli', 'cli/run', 'cli/check/suite', 'console', 'library', 'server'].map((name) =>
    importing(`orchestrator/apps/${name}`, wrapper),
  );
  expect(await admitted([...allowed, ...others])).toEqual(allowed);
  expect(await admitted([importing(library, 'services/catalog.js')])).toEqual([]);
});

test('no two files import each other, even for types alone', async () => {
  const circle = (folder, words) => ({
    [`${folder}/a.ts`]: `${words} { B } from './b.js';\nexport class A { b?: B }`,
    [`${folder}/b.ts`]: `${words} { A } from './a.js';\nexport class B { a?: A }`,
  });
  const files = Object.assign(
    {},
    ...Object.keys(ALLOWED).flatMap((folder) => [
      circle(`${folder}/values`, 'import'),
      circle(`${folder}/types`, 'import type'),
    ]),
  );
  expect(await refused(files, /noImportCycles/)).toEqual(Object.keys(files));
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
  const lines = ['orchestrator/core', 'schemas'].flatMap((name) => [
    ...effects.map((effect) => [name, `export const value = ${effect};`]),
  ]);
  expect(await admitted([...lines, ['orchestrator/core', "export * from 'node:crypto';"]])).toEqual([]);
});
