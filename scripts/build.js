// Bundles every `NAME.entry.ts` to `dist/NAME.js`. Code finds a built entry as `#entry/NAME`.
import { readdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';
import { buildConsole } from './build-console.js';

const entryPoints = ['orchestrator', 'services']
  .flatMap((root) => readdirSync(root, { recursive: true }).map((path) => join(root, path)))
  .filter((path) => path.endsWith('.entry.ts'))
  .map((path) => ({ in: path, out: basename(path, '.entry.ts') }));

rmSync('dist', { recursive: true, force: true });
await buildConsole();
await build({
  entryPoints,
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  target: 'node20',
  logLevel: 'warning',
});
