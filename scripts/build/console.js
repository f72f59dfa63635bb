// Bundles the console for browsers, and its report for Node, into `dist/console`.
import { readFileSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { build } from 'esbuild';

const SOURCE = 'orchestrator/apps/console';
const common = {
  bundle: true,
  minify: true,
  format: 'esm',
  define: { 'process.env.NODE_ENV': '"production"' },
  logLevel: 'warning',
  metafile: true,
};

/** `schemas/json.ts` also hashes, which no browser code asks of it. */
const dropCrypto = {
  name: 'drop-crypto',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^node:crypto$/ }, () => ({ external: true, sideEffects: false })),
};

async function buildPage() {
  const { metafile } = await build({
    ...common,
    entryPoints: ['main.tsx', 'console.css', 'icon.svg'].map((name) => `${SOURCE}/${name}`),
    outdir: 'dist/console/assets',
    entryNames: '[name]-[hash]',
    splitting: true,
    loader: { '.svg': 'copy' },
    target: 'es2023',
    plugins: [dropCrypto],
  });
  const files = Object.keys(metafile.outputs).map((path) => `assets/${basename(path)}`);
  const asset = (extension) => files.find((file) => file.endsWith(extension));
  const script = files.find((file) => file.startsWith('assets/main-'));
  writeFileSync(
    'dist/console/index.html',
    `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="${asset('.svg')}">
<link rel="stylesheet" href="${asset('.css')}">
<script type="module" src="${script}"></script>
<noscript>The evalmesh console needs JavaScript.</noscript>
<div id="root"></div>
</html>
`,
  );
  return { metafile, stylesheet: readFileSync(`dist/console/${asset('.css')}`, 'utf8') };
}

function buildReport(stylesheet) {
  return build({
    ...common,
    entryPoints: [`${SOURCE}/report/render.tsx`],
    outfile: 'dist/console/report.cjs',
    // React's server renderer requires Node's own modules.
    format: 'cjs',
    platform: 'node',
    target: 'node20',
    define: { ...common.define, STYLESHEET: JSON.stringify(stylesheet) },
    external: ['canvas'],
  });
}

export async function buildConsole() {
  const page = await buildPage();
  return [page, await buildReport(page.stylesheet)];
}
