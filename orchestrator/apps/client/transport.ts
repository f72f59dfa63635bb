import type { Interceptor, Transport } from '@connectrpc/connect';
import { createConnectTransport } from '@connectrpc/connect-node';

export interface ClientOptions {
  url: string;
  apiKey?: string;
  /** In PEM, for a server whose certificate a private authority signed. */
  ca?: string | Buffer;
}

export function createTransport({ url, apiKey, ca }: ClientOptions): Transport {
  const authenticate: Interceptor = (next) => (request) => {
    if (apiKey) request.header.set('authorization', `Bearer ${apiKey}`);
    return next(request);
  };
  return createConnectTransport({
    baseUrl: url,
    httpVersion: '1.1',
    interceptors: [authenticate],
    nodeOptions: { ca },
  });
}
