import { type Static, type TObject, Type } from '@sinclair/typebox';
import {
  choice,
  code,
  count,
  digest,
  id,
  integer,
  list,
  literal,
  optional,
  strict,
  tagged,
  timestamp,
} from './fields.js';

export const ROLES = ['admin', 'registrar', 'dispatcher', 'viewer', 'auditor', 'gold', 'labeller'] as const;
export type Role = (typeof ROLES)[number];
export const role = choice(...ROLES);

/** Who is asking. Everything that they can reach belongs to their tenant. */
export interface Caller {
  tenant: string;
  actor: string;
}

export const goldDays = integer(1, 36_500);

const service = { registryId: id, version: id };
const key = { keyId: id, name: code, roles: list(role), keyDigest: digest, expireTime: optional(timestamp) };

/**
 * The `data` of each kind of entry in a tenant's access journal: ids, codes and digests, and never content.
 */
const accessData = {
  'gold.read': strict({
    purpose: code,
    runId: optional(id),
    sampleId: optional(id),
    blobDigest: optional(digest),
  }),
  'gold.erased': strict({ runId: id, reasonCode: optional(code) }),
  'labels.added': strict({ runId: id, digest, count }),
  'scores.kept': strict({ runId: id, format: count, digest }),
  'upload.erased': strict({ blobDigest: digest }),
  'service.registered': strict({
    ...service,
    descriptorDigest: optional(digest),
    endpointDigest: optional(digest),
  }),
  'service.endpoint-removed': strict({ ...service, endpointDigest: digest }),
  'service.retired': strict(service),
  'key.created': strict(key),
  'key.restored': strict({ ...key, createTime: timestamp }),
  'key.confirmed': strict({ keyId: id }),
  'key.revoked': strict({ keyId: id }),
  'retention.set': strict({ goldDays: optional(goldDays) }),
  'quota.set': strict({
    quota: optional(Type.Union([count, literal('none')]), 'In bytes. Absent for the default.'),
  }),
  'store.restored': strict({ backupTime: timestamp }),
  'store.reopened': strict({ savedUntil: optional(timestamp) }),
};

export type AccessKind = keyof typeof accessData;
export type AccessData<Kind extends AccessKind> = Static<(typeof accessData)[Kind]>;

const envelope = {
  schemaVersion: literal('evalmesh.access-event/v1'),
  sequence: count,
  time: timestamp,
  actor: id,
};

export const AccessEvent = tagged(
  'eventKind',
  ...Object.entries<TObject>(accessData).map(([kind, data]) =>
    strict({ ...envelope, eventKind: literal(kind), data }),
  ),
);

export type AccessEvent<Kind extends AccessKind = AccessKind> = {
  [K in Kind]: Static<TObject<typeof envelope>> & { eventKind: K; data: AccessData<K> };
}[Kind];
