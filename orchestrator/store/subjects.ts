import { refuse } from '../../schemas/errors.js';

export const AUDIT_STREAM = 'EVALMESH_AUDIT';
export const EVIDENCE_STREAM = 'EVALMESH_EVIDENCE';
export const BLOB_BUCKET = 'evalmesh';
export const BLOB_STREAM = `OBJ_${BLOB_BUCKET}`;

/** Half of the broker's 1 MiB limit on a message, which leaves room for its envelope. */
export const MESSAGE_BYTES = 512 * 1024;

// The broker drops a connection whose protocol line passes 4 KiB, and a subject holds two tokens.
const MAX_TOKEN_LENGTH = 1600;

export interface RunRef {
  tenant: string;
  runId: string;
}

/** Any text as one token of a subject or a key: each byte but letters, digits, `_` and `-` becomes `=XX`. */
export function encodeToken(text: string): string {
  if (!text.isWellFormed()) refuse([], 'an id holds half of a Unicode character; complete or remove it');
  const token = text.replace(/[^\w-]+/g, (other) =>
    Buffer.from(other).toString('hex').toUpperCase().replace(/../g, '=$&'),
  );
  if (token.length > MAX_TOKEN_LENGTH) refuse([], 'an id is too long; use at most 128 characters');
  return token || '=';
}

export function decodeToken(token: string): string {
  return token.replace(/(=[0-9A-F]{2})+|^=$/g, (bytes) =>
    Buffer.from(bytes.replaceAll('=', ''), 'hex').toString(),
  );
}

/** Every journal of a tenant starts with this. */
export const auditPrefix = (tenant: string) => `evalmesh.audit.${encodeToken(tenant)}`;

export const accessSubject = (tenant: string) => `${auditPrefix(tenant)}.access`;

export const runSubject = ({ tenant, runId }: RunRef) => `${auditPrefix(tenant)}.run.${encodeToken(runId)}`;

export const evidenceSubject = ({ tenant, runId }: RunRef) =>
  `evalmesh.evidence.${encodeToken(tenant)}.${encodeToken(runId)}`;

export function parseAuditSubject(subject: string): { tenant: string; runId?: string } {
  const [, , tenant = '', , runId] = subject.split('.');
  return { tenant: decodeToken(tenant), runId: runId && decodeToken(runId) };
}

export interface Message {
  /** Its place in the stream, which all subjects share. */
  sequence: number;
  subject: string;
  bytes: Buffer;
  /** Takes the place of `bytes`, where a scan was asked for sizes only. */
  size?: number;
}

export interface Address {
  stream: string;
  subject: string;
}
