import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { writeFile, writeFiles } from '../../../test/support/files.js';
import { readServerConfig } from './config.js';

test('without settings, a server keeps to loopback and a local data directory', async () => {
  expect(await readServerConfig({})).toMatchObject({
    port: 8080,
    host: undefined,
    store: { dataDir: '.evalmesh' },
  });
});

test('paths are relative to the file, secrets are read, and flags override or add', async () => {
  vi.stubEnv('TEST_NATS_TOKEN', 'from-env');
  const directory = writeFiles({
    'c.yaml': `port: 1
keysDir: keys
tls: { certFile: cert, keyFile: key }
nats: { servers: [old], password: "file:password", token: "env:TEST_NATS_TOKEN", tls: { caFile: ca } }
allowEndpoints: [a]`,
    password: 'from-file\r\n',
    cert: 'CERT',
    key: 'KEY',
  });
  const flags = { config: join(directory, 'c.yaml'), port: 0, nats: 'x:1, y:2', allowEndpoint: ['b'] };
  expect(await readServerConfig(flags)).toMatchObject({
    port: 0,
    tls: { cert: 'CERT', key: 'KEY' },
    allowEndpoints: ['a', 'b'],
    store: {
      keysDir: join(directory, 'keys'),
      nats: {
        servers: ['x:1', 'y:2'],
        password: 'from-file',
        token: 'from-env',
        tls: { caFile: join(directory, 'ca') },
      },
    },
  });
});

test.each([
  ['port: 1\nrunSlot: 4', /c\.yaml:2: runSlot: unknown field; did you mean "runSlots"/],
  ['nats: { password: hunter2 }', /nats\.password: must be a reference to the secret[^2]*$/],
  ['keysDir: k\nnats: { servers: [a], password: "env:TEST_UNSET" }', /env:TEST_UNSET is not set/],
  ['nats: { servers: [a] }', /--keys-dir/],
  ['keysDir: k\nnats: { user: u }', /needs "servers"/],
  ['dataDir: d\nnats: { servers: [a] }', /dataDir: cannot go with "nats"/],
  ['tls: { certFile: none, keyFile: none }', /tls\.certFile: cannot read .*none \(ENOENT\)/],
])('refuses %j', async (text, message) => {
  await expect(readServerConfig({ config: writeFile('c.yaml', text) })).rejects.toThrow(message);
});
