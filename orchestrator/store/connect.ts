import { readFileSync } from 'node:fs';
import { connect, credsAuthenticator, type NatsConnection } from '@nats-io/transport-node';
import { EvalmeshError } from '../../schemas/errors.js';
import { CLUSTER, compareVersions, SINGLE_NODE } from './server-version.js';

export interface NatsOptions {
  /** `nats://` or `tls://` URLs of one cluster. The first may carry `user:password@` or `token@`. */
  servers: string[];
  token?: string;
  user?: string;
  password?: string;
  /** A `.creds` file: a user's JWT and seed. */
  credentialsFile?: string;
  /** Given, or implied by a `tls://` URL, it refuses a server without TLS. */
  tls?: { caFile?: string; certFile?: string; keyFile?: string };
  /** Copies of each new stream. Default: 3 on a cluster, otherwise 1. */
  replicas?: number;
}

/** Without `reconnectAttempts`, a lost connection is retried for ever. */
export async function connectNats(options: NatsOptions, reconnectAttempts = -1): Promise<NatsConnection> {
  const urls = options.servers.map(parseUrl);
  const hosts = urls.map(({ host }) => host);
  const [name, secret] = [urls[0]?.username, urls[0]?.password].map(
    (part) => part && decodeURIComponent(part),
  );
  let connection: NatsConnection;
  try {
    connection = await connect({
      name: 'evalmesh',
      servers: hosts,
      token: options.token ?? (secret ? undefined : name || undefined),
      user: options.user ?? (secret ? name : undefined),
      pass: options.password ?? (secret || undefined),
      ...(options.credentialsFile && {
        authenticator: credsAuthenticator(readFileSync(options.credentialsFile)),
      }),
      tls: options.tls ?? (urls.some(({ protocol }) => protocol === 'tls:') ? {} : undefined),
      maxReconnectAttempts: reconnectAttempts,
      reconnectTimeWait: 100,
      ignoreAuthErrorAbort: true,
      pingInterval: 5000,
      noAsyncTraces: true,
    });
  } catch (cause) {
    const reason = (cause as Error).message || 'connection refused';
    throw new EvalmeshError('STORE_UNAVAILABLE', `cannot connect to NATS at ${hosts.join(', ')}: ${reason}`, {
      cause,
    });
  }
  const problem = findProblem(connection);
  if (!problem) return connection;
  await connection.close();
  throw new EvalmeshError('STORE_REFUSED', `NATS at ${hosts.join(', ')} ${problem}`);
}

function parseUrl(server: string): URL {
  const url = server.includes('://') ? server : `nats://${server}`;
  if (URL.canParse(url)) return new URL(url);
  // The text may hold a password, so it is not repeated.
  throw new EvalmeshError('STORE_REFUSED', 'a NATS URL is not valid; write it as nats://HOST:PORT');
}

function findProblem({ info }: NatsConnection): string | undefined {
  const minimum = info?.cluster ? CLUSTER : SINGLE_NODE;
  if (!info || compareVersions(info.version, minimum) < 0) {
    return `is version ${info?.version}, which can lose acknowledged writes; upgrade it to ${minimum} or later`;
  }
  if (!info.jetstream) return 'has JetStream turned off; start it with --jetstream';
  if (info.max_payload < 1024 * 1024) return `has a max_payload of ${info.max_payload}; raise it to 1 MiB`;
  return undefined;
}
