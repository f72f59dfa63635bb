import fc from 'fast-check';
import { expect, it } from 'vitest';
import { callWith, standIn } from '../../test/support/stand-in.js';
import { createMask } from '../common/mask.js';
import { createHttpExecutor } from './executor.js';

const KEY = 'k9/Zq+7w&Xp=4';
const base64 = (text) => Buffer.from(text).toString('base64');
const inJson = (text) => JSON.stringify(text).slice(1, -1);
const unit = (character) => character.charCodeAt(0).toString(16).padStart(4, '0');

async function replyOf({ query = '', ...options }, answer) {
  const { url } = await standIn(() => answer);
  return createHttpExecutor({ endpoint: url + query, ...options }).execute(callWith({}));
}

it.each([
  { headers: { 'X-Api-Key': KEY } },
  { headers: { 'X-House': KEY } },
  { headers: { Authorization: `Token ${KEY}` } },
  { headers: { Authorization: `Basic ${base64(`me:${KEY}`)}` } },
  { headers: { Cookie: `theme=dark; sid=${KEY}` } },
  { query: `?v=1&k=${encodeURIComponent(KEY)}&q={{input}}` },
  { body: { q: '{{input}}', auth: { apiKey: KEY } } },
])('masks a credential written as %j', async (options) => {
  const { failure } = await replyOf(options, {
    status: 401,
    body: `{"v": 1, "bad": "${KEY.replace('/', '\\/')}"}`,
  });
  expect(failure.message).toBe('HTTP 401: {"v": 1, "bad": "***"}');
});

it('fails an output that holds a credential, and only masks a trace', async () => {
  const options = { headers: { 'x-api-key': KEY }, output: '/answer', trace: '/steps' };
  expect(await replyOf(options, { body: { answer: { sent: [KEY] } } })).toMatchObject({
    output: { sent: ['***'] },
    failure: { code: 'credential-echoed' },
  });
  expect(await replyOf(options, { body: { answer: 'Lima', steps: [KEY] } })).toEqual({
    output: 'Lima',
    trace: ['***'],
  });
});

it('leaves alone an answer that holds a dummy key or a value that is no credential', async () => {
  const headers = { authorization: 'Bearer ollama', 'x-model': 'llama-3.1-8b-instruct' };
  const answer = 'Basic use: ollama run llama-3.1-8b-instruct';
  expect(await replyOf({ headers, output: '/answer' }, { body: { answer } })).toEqual({ output: answer });
});

const secrets = fc
  .string({ unit: fc.constantFrom(...'aZ9/+=&<"\\ %-é😀'), minLength: 8, maxLength: 30 })
  .map((middle) => `k${middle}k`);

it.each(
  Object.entries({
    'JSON with escaped slashes': (text) => inJson(text).replaceAll('/', '\\/'),
    'JSON in ASCII': (text) => text.replace(/[^a-z\d]/gi, (each) => `\\u${unit(each).toUpperCase()}`),
    'JSON within JSON': (text) => inJson(inJson(text).replaceAll('/', '\\/')),
    'a URL within a URL': (text) => encodeURIComponent(encodeURIComponent(text)),
    'a form': (text) => String(new URLSearchParams({ a: text })).slice(2),
    HTML: (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('/', '&#x2F;'),
    hex: (text) => Buffer.from(text).toString('hex'),
  }),
)('masks any secret in %s', (_name, encode) => {
  fc.assert(
    fc.property(secrets, (secret) => createMask([secret])(`(${encode(secret)})`) === '(***)'),
    { seed: 1, numRuns: 40 },
  );
});

it('masks a secret at any place in base64, and one as long as a JWT', () => {
  for (const user of ['a:', 'ab:', 'abc:'])
    expect(createMask([KEY])(base64(`${user}${KEY}!`))).toMatch(/^.{3,6}\*\*\*.{1,5}$/);
  const long = 'eyJh-bGc_iOi.JS'.repeat(500);
  expect(createMask([long])(`(${long})`)).toBe('(***)');
});
