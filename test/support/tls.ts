import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { writeFiles } from './files.js';

/** A self-signed certificate for loopback, which is also its own authority. */
export function certificateFiles() {
  const directory = writeFiles();
  const [certFile, keyFile] = ['cert.pem', 'key.pem'].map((name) => join(directory, name));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test';
  const names = [
    '-addext',
    'subjectAltName=IP:127.0.0.1,DNS:localhost',
    '-keyout',
    keyFile,
    '-out',
    certFile,
  ];
  execFileSync('openssl', [...request.split(' '), ...names], { stdio: 'ignore' });
  return { certFile, keyFile };
}
