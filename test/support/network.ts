// What can stand between the orchestrator and a service: nginx, and a relay that forgets its connections.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';
import which from 'which';
import { Child, freePorts } from './child.js';
import { writeFiles } from './files.js';
import { portOf } from './services.js';

export const nginx = which.sync('nginx', { nothrow: true, path: `${process.env.PATH}:/usr/sbin` });

/**
 * `grpc_pass` to these servers in turn. Whatever `settings` leaves out is nginx's default.
 * Its one process keeps its user, and `user` only spares it looking for a group that may not exist.
 */
export async function startNginx(servers: { url: string }[], settings = '') {
  const [port] = await freePorts(1);
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path .;`,
  );
  const directory = writeFiles({
    'nginx.conf': `daemon off; master_process off; user root; pid pid; error_log stderr notice;
      events {}
      http {
        access_log off; error_log stderr warn; ${temporary.join(' ')}
        upstream service { ${servers.map((server) => `server 127.0.0.1:${portOf(server)};`).join(' ')} }
        server { listen 127.0.0.1:${port} http2; ${settings} location / { grpc_pass grpc://service; } }
      }`,
  });
  await new Child([nginx, '-p', directory, '-c', 'nginx.conf', '-e', 'stderr'], /getrlimit/).start();
  return { url: `http://127.0.0.1:${port}` };
}

/** After `forget`, the connections that were open carry nothing, and neither end is told. New ones work. */
export async function startRelay(server: { url: string }, { onlyHttp1 = false } = {}) {
  const sockets: Socket[] = [];
  const forgotten = new Set<Socket>();
  const forward = (from: Socket, to: Socket) => {
    sockets.push(from);
    from.on('error', () => {}).on('close', () => forgotten.has(from) || to.end());
    from.on('data', (bytes) => {
      if (onlyHttp1 && bytes.toString('latin1', 0, 5) === 'PRI *') from.destroy();
      else if (!forgotten.has(from)) to.write(bytes);
    });
  };
  const relay = createServer((near) => {
    const far = connect(portOf(server), '127.0.0.1');
    forward(near, far);
    forward(far, near);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    relay.close();
    for (const socket of sockets) socket.destroy();
  });
  return {
    url: `http://127.0.0.1:${(relay.address() as AddressInfo).port}`,
    forget() {
      for (const socket of sockets) forgotten.add(socket);
    },
  };
}
