import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, extname, join } from 'node:path';
import type { RequestHandler } from '../../../proto/wire/listen.js';
import { VIEWS } from '../console/paths.js';

export const CONSOLE_DIR = join(
  dirname(createRequire(import.meta.url).resolve('evalmesh/package.json')),
  'dist/console',
);

const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};
const TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.css': 'text/css',
  '.svg': 'image/svg+xml',
};
const PAGES = new Set(['/', ...VIEWS.map((view) => `/${view}`)]);
const ASSET = /^\/assets\/[\w-]+\.(js|css|svg)$/;

/** Serves the console's files. They hold no data, and so need no key. */
export const serveConsole: RequestHandler = async (request, response) => {
  const [path = ''] = (request.url ?? '').split('?');
  const isAsset = ASSET.test(path);
  const file = isAsset ? path : 'index.html';
  const isKnown = (isAsset || PAGES.has(path)) && ['GET', 'HEAD'].includes(request.method ?? '');
  const body = isKnown ? await readFile(join(CONSOLE_DIR, file)).catch(() => undefined) : undefined;
  response.writeHead(body ? 200 : 404, {
    ...HEADERS,
    'content-type': `${body ? TYPES[extname(file)] : 'text/plain'}; charset=utf-8`,
    // An asset's name holds a hash of its content.
    'cache-control': body && isAsset ? 'max-age=31536000, immutable' : 'no-cache',
  });
  response.end(body ?? 'Not found. The console is at /.\n');
};
