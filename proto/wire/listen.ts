import { once } from 'node:events';
import * as http from 'node:http';
import * as http2 from 'node:http2';
import * as net from 'node:net';
import * as tls from 'node:tls';
import type { connectNodeAdapter } from '@connectrpc/connect-node';
import { refuse } from '../../schemas/errors.js';
import { HTTP2_OPTIONS } from './limits.js';

export type RequestHandler = ReturnType<typeof connectNodeAdapter>;

export interface ListenOptions {
  /** 0 takes a free one. */
  port: number;
  /** Default 127.0.0.1. */
  host?: string;
  /** In PEM. With `clientCa`, only clients with a certificate from that authority get in. */
  tls?: { cert: string | Buffer; key: string | Buffer; clientCa?: string | Buffer };
}

export interface Listener {
  url: string;
  /** Stops accepting, and cuts off whatever is still open after `graceMs`. */
  close(graceMs?: number): Promise<void>;
}

const HTTP2_PREFACE = 'PRI * HTTP/2.0';
const FIRST_BYTES_TIMEOUT_MS = 30_000;
/** TCP's probes free what a vanished client has left open. */
const SOCKET_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 };

/** Serves HTTP/1.1 and HTTP/2 on one port, which Node itself does only over TLS. */
export async function listen(handler: RequestHandler, options: ListenOptions): Promise<Listener> {
  const { port, host = '127.0.0.1' } = options;
  if (!Number.isInteger(port) || port < 0 || port > 65535) refuse(['port'], 'must be from 0 to 65535');

  const handle: RequestHandler = (request, response) => {
    try {
      handler(request, response);
    } catch {
      // Connect's adapter throws on a missing or malformed Host, which would end the process.
      response.writeHead(400);
      response.end();
    }
  };
  const http1Server = http.createServer({ keepAliveTimeout: 65_000 }, handle);
  const http2Server = http2.createServer(HTTP2_OPTIONS, handle);
  const handOver = (socket: net.Socket, isHttp2: boolean) =>
    (isHttp2 ? http2Server : http1Server).emit('connection', socket);

  const server = options.tls
    ? tls.createServer(
        {
          cert: options.tls.cert,
          key: options.tls.key,
          ca: options.tls.clientCa,
          requestCert: options.tls.clientCa !== undefined,
          ALPNProtocols: ['h2', 'http/1.1'],
          ...SOCKET_OPTIONS,
        },
        (socket) => handOver(socket, socket.alpnProtocol === 'h2'),
      )
    : net.createServer(SOCKET_OPTIONS, (socket) => peek(socket, handOver));
  const sockets = trackOpen<net.Socket>(server, 'connection');
  const sessions = trackOpen<http2.ServerHttp2Session>(http2Server, 'session');

  await once(server.listen({ port, host, backlog: 4096 }), 'listening').catch((error) =>
    refuse(['port'], `cannot listen on ${host}:${port} (${error.code}); choose another port or host`),
  );
  // This starts its request time-outs and its list of idle connections.
  http1Server.emit('listening');

  const address = server.address() as net.AddressInfo;
  const reachable = ['0.0.0.0', '::'].includes(address.address) ? '127.0.0.1' : host;
  return {
    url: `${options.tls ? 'https' : 'http'}://${net.isIPv6(reachable) ? `[${reachable}]` : reachable}:${address.port}`,
    async close(graceMs = 1000) {
      const closed = new Promise((resolve) => server.close(resolve));
      http1Server.close();
      for (const session of sessions) session.close();
      const sweep = setInterval(() => http1Server.closeIdleConnections(), 20);
      const deadline = setTimeout(() => {
        for (const open of [...sessions, ...sockets]) open.destroy();
      }, graceMs);
      await closed;
      clearInterval(sweep);
      clearTimeout(deadline);
    },
  };
}

/** Reads until the first bytes tell the protocol, and puts them back. */
function peek(socket: net.Socket, handOver: (socket: net.Socket, isHttp2: boolean) => void): void {
  const drop = () => socket.destroy();
  let head = Buffer.alloc(0);
  socket.on('error', drop).setTimeout(FIRST_BYTES_TIMEOUT_MS, drop);
  socket.on('data', function onData(chunk) {
    head = Buffer.concat([head, chunk]);
    const start = head.toString('latin1', 0, HTTP2_PREFACE.length);
    const isHttp2 = start === HTTP2_PREFACE;
    if (!isHttp2 && HTTP2_PREFACE.startsWith(start)) return;
    socket.off('data', onData).setTimeout(0, drop).pause().unshift(head);
    handOver(socket, isHttp2);
    if (!isHttp2) socket.resume();
  });
}

function trackOpen<T extends NodeJS.EventEmitter>(source: NodeJS.EventEmitter, event: string): Set<T> {
  const open = new Set<T>();
  source.on(event, (item: T) => {
    open.add(item);
    item.once('close', () => open.delete(item));
  });
  return open;
}
