import { readFileSync } from 'node:fs';

const { LISTEN_HOST, TLS_DIR } = process.env;

/** Loopback without TLS, unless the deployment says otherwise. */
export const listening = {
  host: LISTEN_HOST,
  tls: TLS_DIR && { cert: readFileSync(`${TLS_DIR}/cert.pem`), key: readFileSync(`${TLS_DIR}/key.pem`) },
};
