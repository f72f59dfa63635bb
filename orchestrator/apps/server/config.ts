// The settings of `evalmesh serve`: a file, flags that override it, and the secrets that they name.
import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { type Static, Type } from '@sinclair/typebox';
import { type Path, refuse } from '../../../schemas/errors.js';
import { choice, integer, list, nonBlank, optional, strict } from '../../../schemas/fields.js';
import { createValidator } from '../../../schemas/validate.js';
import type { NatsOptions } from '../../store/connect.js';
import type { StoreOptions } from '../../store/store.js';
import { readDocument } from '../files/document.js';
import type { ReplicaOptions } from './replica.js';

const DEFAULT_PORT = 8080;
const DEFAULT_DATA_DIR = '.evalmesh';

const secret = Type.String({
  pattern: '^(env:[A-Za-z_]\\w*|file:.+)$',
  title: 'a reference to the secret, as env:NAME or file:PATH, and not the secret itself',
});
const path = optional(nonBlank);

const ServerConfig = strict({
  port: optional(integer(0, 65535)),
  host: optional(nonBlank),
  tls: optional(strict({ certFile: nonBlank, keyFile: nonBlank, clientCaFile: path })),
  dataDir: path,
  keysDir: path,
  nats: optional(
    strict({
      servers: optional(list(nonBlank, 1)),
      user: optional(nonBlank),
      password: optional(secret),
      token: optional(secret),
      credentialsFile: path,
      tls: optional(strict({ caFile: path, certFile: path, keyFile: path })),
      replicas: optional(integer(1, 5)),
    }),
  ),
  allowEndpoints: optional(list(nonBlank)),
  allowSecrets: optional(list(nonBlank)),
  runSlots: optional(integer(1, 10_000)),
  outageMs: optional(integer(1000)),
  drainMs: optional(integer(0)),
  requestsPerSecond: optional(integer(1)),
  logLevel: optional(choice('info', 'error', 'silent')),
  auditConsumers: optional(
    list(Type.String({ pattern: '^[\\w-]{1,64}$', title: 'up to 64 letters, digits, _ and -' })),
  ),
});
type ServerConfig = Static<typeof ServerConfig>;
const configs = createValidator(ServerConfig);

export interface ServerFlags {
  config?: string;
  port?: number;
  host?: string;
  dataDir?: string;
  /** URLs, with commas between them. */
  nats?: string;
  keysDir?: string;
  allowEndpoint?: string[];
  allowSecret?: string[];
  firstKey?: boolean;
}

/** A path in the file is relative to the file. A flag replaces the file's value, and adds to its lists. */
export async function readServerConfig(flags: ServerFlags): Promise<ReplicaOptions> {
  const document = flags.config === undefined ? undefined : await readDocument(flags.config);
  const base = dirname(flags.config ?? '.');
  try {
    const config = configs.parse(document?.value ?? {});
    const { tls, runSlots, drainMs, auditConsumers, allowEndpoints = [], allowSecrets = [] } = config;
    return {
      store: await storeOf(config, flags, base),
      port: flags.port ?? config.port ?? DEFAULT_PORT,
      host: flags.host ?? config.host,
      tls: tls && {
        cert: await readSetting(resolve(base, tls.certFile), ['tls', 'certFile']),
        key: await readSetting(resolve(base, tls.keyFile), ['tls', 'keyFile']),
        clientCa:
          tls.clientCaFile && (await readSetting(resolve(base, tls.clientCaFile), ['tls', 'clientCaFile'])),
      },
      allowEndpoints: [...allowEndpoints, ...(flags.allowEndpoint ?? [])],
      allowSecrets: [...allowSecrets, ...(flags.allowSecret ?? [])],
      runSlots,
      drainMs,
      requestsPerSecond: config.requestsPerSecond,
      logLevel: config.logLevel,
      auditConsumers,
    };
  } catch (error) {
    throw document ? document.locate(error) : error;
  }
}

async function storeOf(config: ServerConfig, flags: ServerFlags, base: string): Promise<StoreOptions> {
  const { outageMs } = config;
  const inBase = (file: string | undefined) => file && resolve(base, file);
  if (config.dataDir && config.nats) refuse(['dataDir'], 'cannot go with "nats"; remove one of them');
  const keysDir = flags.keysDir ?? inBase(config.keysDir);
  if (flags.dataDir !== undefined || (flags.nats === undefined && !config.nats))
    return { dataDir: flags.dataDir ?? inBase(config.dataDir) ?? DEFAULT_DATA_DIR, keysDir, outageMs };

  const { password, token, credentialsFile, tls, ...plain } = config.nats ?? {};
  const servers = flags.nats?.split(',').map((url) => url.trim()) ?? plain.servers;
  if (!servers) refuse(['nats'], 'needs "servers"; add them, or pass --nats URL');
  if (!keysDir)
    refuse([], 'replicas on one NATS must share their signing keys; name their folder with --keys-dir DIR');
  const nats: NatsOptions = {
    ...plain,
    servers,
    password: password && (await readSecret(password, base, ['nats', 'password'])),
    token: token && (await readSecret(token, base, ['nats', 'token'])),
    credentialsFile: inBase(credentialsFile),
    tls: tls && Object.fromEntries(Object.entries(tls).map(([name, file]) => [name, inBase(file)])),
  };
  return { nats, keysDir, outageMs };
}

async function readSecret(reference: string, base: string, at: Path): Promise<string> {
  const name = reference.slice(reference.indexOf(':') + 1);
  const value = reference.startsWith('env:') ? process.env[name] : await readSetting(resolve(base, name), at);
  return value?.trim() || refuse(at, `the secret ${reference} is not set or is empty; set it`);
}

function readSetting(file: string, at: Path): Promise<string> {
  return readFile(file, 'utf8').catch(({ code }) =>
    refuse(at, `cannot read ${file} (${code}); check its path and its permissions`),
  );
}
