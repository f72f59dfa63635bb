import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  hash,
  type KeyObject,
  randomBytes,
} from 'node:crypto';
import { linkSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EvalmeshError } from '../../schemas/errors.js';
import { unless } from './unless.js';

export interface TrustedKey {
  keyId: string;
  /** Checks receipts. */
  publicKey: KeyObject;
  /** Authenticates frames. Absent where only the public half is known. */
  frameSecret?: Buffer;
}

export interface SigningKey extends Required<TrustedKey> {
  privateKey: KeyObject;
}

export type FindKey = (keyId: string) => TrustedKey | undefined;

/**
 * A folder of keys that NATS never sees and that replicas share. The highest `key-N.json` signs; every
 * one of them, and every public key in a `.pem` file, is trusted.
 */
export class Keyring {
  private files = new Map<string, TrustedKey[]>();

  constructor(readonly directory: string) {}

  /** Reads the folder again, so that a running replica sees a rotation. Creates the first key. */
  signingKey(): SigningKey {
    this.refresh();
    if (this.newestNumber() === 0) this.create(1);
    return this.files.get(fileName(this.newestNumber()))?.[0] as SigningKey;
  }

  readonly find: FindKey = (keyId) => {
    const matching = () => [...this.files.values()].flat().filter((key) => key.keyId === keyId);
    if (matching().length === 0) this.refresh();
    const keys = matching();
    return keys.find((key) => key.frameSecret) ?? keys[0];
  };

  trusted(): TrustedKey[] {
    this.refresh();
    return [...new Map([...this.files.values()].flat().map((key) => [key.keyId, key])).values()];
  }

  /** Adds a key that signs from now on. The old ones stay, so old runs still verify and resume. */
  rotate(): SigningKey {
    this.refresh();
    this.create(this.newestNumber() + 1);
    return this.signingKey();
  }

  private newestNumber(): number {
    return Math.max(0, ...[...this.files.keys()].map((name) => Number(name.match(SECRET_FILE)?.[1] ?? 0)));
  }

  private refresh(): void {
    const names = unless(['ENOENT'], () => readdirSync(this.directory)) ?? [];
    const wanted = names.filter((name) => SECRET_FILE.test(name) || name.endsWith('.pem'));
    this.files = new Map(
      wanted.map((name) => [name, this.files.get(name) ?? readKeys(join(this.directory, name))]),
    );
  }

  /** Of several processes that create the same number at once, one wins and all use its key. */
  private create(number: number): void {
    const privateKey = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
    const text = JSON.stringify({ privateKey, frameSecret: randomBytes(32).toString('hex') }, null, 2);
    const draft = join(this.directory, `draft-${randomBytes(8).toString('hex')}`);
    mkdirSync(this.directory, { recursive: true, mode: 0o700 });
    writeFileSync(draft, `${text}\n`, { mode: 0o600, flush: true });
    unless(['EEXIST'], () => linkSync(draft, join(this.directory, fileName(number))));
    rmSync(draft);
    this.refresh();
  }
}

const SECRET_FILE = /^key-([1-9]\d*)\.json$/;
const fileName = (number: number) => `key-${number}.json`;

export function formatPublicKey({ keyId, publicKey }: TrustedKey): string {
  return `Key ${keyId}\n${publicKey.export({ type: 'spki', format: 'pem' })}`;
}

/** Reads a `key-N.json`, or a file of PEM public keys. */
export function readKeys(file: string): TrustedKey[] {
  const text = readFileSync(file, 'utf8');
  try {
    if (file.endsWith('.json')) return [parseSigningKey(text)];
    return parsePublicKeys(text);
  } catch {
    // A parser's own message could quote the secret.
    throw new EvalmeshError(
      'KEY_INVALID',
      `${file} does not hold an Ed25519 key as "evalmesh audit" writes them; replace it with a good copy`,
    );
  }
}

export function parsePublicKeys(pem: string): TrustedKey[] {
  const blocks = pem.match(/-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----/g) ?? [''];
  return blocks.map((block) => trust(createPublicKey(block)));
}

function parseSigningKey(text: string): SigningKey {
  const stored = JSON.parse(text);
  const privateKey = createPrivateKey(stored.privateKey);
  const frameSecret = Buffer.from(stored.frameSecret, 'hex');
  if (frameSecret.length < 32) throw new RangeError('short secret');
  return { ...trust(createPublicKey(privateKey)), privateKey, frameSecret };
}

function trust(publicKey: KeyObject): TrustedKey {
  if (publicKey.asymmetricKeyType !== 'ed25519') throw new TypeError('not Ed25519');
  return { keyId: hash('sha256', publicKey.export({ type: 'spki', format: 'der' })).slice(0, 16), publicKey };
}
