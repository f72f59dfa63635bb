import type { ClientHttp2Stream, Http2Session } from 'node:http2';
import * as net from 'node:net';
import * as tls from 'node:tls';
import { Code, ConnectError } from '@connectrpc/connect';
import { Http2SessionManager } from '@connectrpc/connect-node';
import { HTTP2_OPTIONS } from '../../proto/wire/limits.js';
import type { Credentials } from './credentials.js';
import { SILENT, type SilenceOptions, TCP_KEEP_ALIVE_MS, watchSilence } from './silence.js';

export const NO_SECOND_CONNECTION = 'the connection has closed';

interface LinkOptions extends Pick<SilenceOptions, 'isSoleSilence'> {
  secrets: Credentials['tls'];
  mayReconnect: boolean;
}

/** The HTTP/2 connection of a channel. One that goes silent is broken off. */
export class Http2Link {
  readonly authority: string;
  /** A TCP handshake has ended, so a host is there. */
  hasConnected = false;
  readonly #options: LinkOptions;
  readonly #manager: Http2SessionManager;
  #session?: Http2Session;
  #socket?: net.Socket;
  #isClosed = false;

  constructor(url: string, options: LinkOptions) {
    this.#options = options;
    const createConnection = (target: URL) => this.#connect(target);
    this.#manager = new Http2SessionManager(url, {}, { ...HTTP2_OPTIONS, createConnection });
    this.authority = this.#manager.authority;
  }

  async request(...request: Parameters<Http2SessionManager['request']>): Promise<ClientHttp2Stream> {
    const stream = await this.#manager.request(...request);
    if (stream.session && stream.session !== this.#session) this.#watch(stream.session);
    return stream;
  }

  /** HTTP/2's settings go only one hop, so a proxy shows its own. Ask once a response has come. */
  get hasSdkSettings(): boolean {
    return this.#session?.remoteSettings.initialWindowSize === HTTP2_OPTIONS.settings.initialWindowSize;
  }

  /** Connect's own pings are off, and nothing else needs this. */
  notifyResponseByteRead(): void {}

  close(): void {
    this.#isClosed = true;
    this.#manager.abort();
  }

  #connect({ protocol, hostname, port }: URL): net.Socket {
    const { secrets, mayReconnect } = this.#options;
    if (this.#isClosed || (this.#socket && !mayReconnect))
      throw new ConnectError(NO_SECOND_CONNECTION, Code.Unavailable);
    const host = hostname.replace(/^\[|\]$/g, '');
    const servername = net.isIP(host) ? undefined : host;
    this.#socket =
      protocol === 'https:'
        ? tls.connect({ ...secrets, host, port: Number(port || 443), servername, ALPNProtocols: ['h2'] })
        : net.connect({ host, port: Number(port || 80) });
    return this.#socket
      .setKeepAlive(true, TCP_KEEP_ALIVE_MS)
      .once('connect', () => (this.hasConnected = true));
  }

  #watch(session: Http2Session): void {
    this.#session = session;
    const socket = this.#socket as net.Socket;
    const unwatch = watchSilence({
      progress: () => socket.bytesRead,
      // Every peer must acknowledge settings, while gRPC servers hang up on a client that pings.
      nudge: () => session.destroyed || session.pendingSettingsAck || session.settings({}),
      isSoleSilence: this.#options.isSoleSilence,
      onSilent() {
        session.destroy(new Error(SILENT));
        // The session would wait for its last bytes to be taken.
        socket.destroy();
      },
    });
    session.once('close', unwatch);
  }
}
