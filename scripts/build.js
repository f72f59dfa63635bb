// Bundles every `NAME.entry.ts` to `dist/NAME.js`. Code finds a built entry as `#entry/NAME`.
import { readdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';
import { buildConsole } from './build/console.js';
import { writeLicences } from './build/licences.js';
import { precompileValidators } from './build/validators.js';

const LIBRARIES = ['core', 'sdk', 'client'];

const sources = ['orchestrator', 'registry', 'schemas', 'services']
  .flatMap((root) => readdirSync(root, { recursive: true }).map((path) => join(root, path)))
  .filter((path) => /(?<!\.test)\.ts$/.test(path));
const entries = sources
  .filter((path) => path.endsWith('.entry.ts'))
  .map((path) => ({ in: path, out: basename(path, '.entry.ts') }));

rmSync('dist', { recursive: true, force: true });
const common = {
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  logLevel: 'warning',
  metafile: true,
  plugins: [await precompileValidators(sources)],
  // For the CommonJS code in a bundle.
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
};
const builds = await Promise.all([
  buildConsole(),
  // A library shares its dependencies with the program that imports it.
  build({
    ...common,
    entryPoints: entries.filter(({ out }) => LIBRARIES.includes(out)),
    packages: 'external',
  }),
  // A program carries its own, since finding their hundreds of files would double its start-up time.
  build({
    ...common,
    entryPoints: entries.filter(({ out }) => !LIBRARIES.includes(out)),
    mainFields: ['module', 'main'],
  }),
]);
writeLicences(builds.flat());
