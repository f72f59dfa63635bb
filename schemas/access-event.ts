import type { Static, TObject } from '@sinclair/typebox';
import { code, count, digest, id, list, literal, optional, strict, tagged, timestamp } from './fields.js';

const service = { registryId: id, version: id };

/** The `data` of each kind of entry in a tenant's access journal: ids, codes and digests, and never content. */
const accessData = {
  'gold.read': strict({ purpose: code, runId: optional(id), blobDigest: optional(digest) }),
  'gold.erased': strict({ runId: id, reasonCode: optional(code) }),
  'service.registered': strict({
    ...service,
    descriptorDigest: optional(digest),
    endpointDigest: optional(digest),
  }),
  'service.endpoint-removed': strict({ ...service, endpointDigest: digest }),
  'service.retired': strict(service),
  'key.created': strict({ keyId: id, roles: list(code) }),
  'key.revoked': strict({ keyId: id }),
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
