import type { ConnectRouter } from '@connectrpc/connect';
import { AuditService, type ListEventsRequest } from '../../../proto/gen/evalmesh/v1/audit_service_pb.js';
import { id } from '../../../schemas/fields.js';
import { createValidator } from '../../../schemas/validate.js';
import { exportArchive } from '../../store/archive.js';
import { Chain } from '../../store/chain.js';
import type { AnyEvent } from '../../store/frame.js';
import { formatPublicKey } from '../../store/keyring.js';
import type { Store } from '../../store/store.js';
import { AuditTail } from '../../store/tail.js';
import { verifyRun } from '../../store/verify.js';
import { assertNothingWithheld } from '../access/withhold.js';
import { StoredRun } from '../runs/documents.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { refusePageToken, sizeOfPage } from '../runs/paging.js';
import { authorize } from './caller.js';

const PAGE_SIZES = { byDefault: 500, max: 2000 };
const names = createValidator(id);

export function addAuditRoutes(router: ConnectRouter, { store }: Orchestrator): void {
  const tailOf = (tenant: string, consumer: string) =>
    new AuditTail(store, tenant, names.parse(consumer, ['consumer']));
  router.service(AuditService, {
    async verifyRun({ runId }, context) {
      const { tenant } = authorize(context, 'auditor');
      const verification = await verifyRun(store, { tenant, runId });
      return { verified: verification.verified, verificationJson: JSON.stringify(verification) };
    },

    listEvents: (request, context) => listEvents(store, authorize(context, 'auditor').tenant, request),

    async *tailEvents({ consumer, follow }, context) {
      const tail = tailOf(authorize(context, 'auditor').tenant, consumer);
      for await (const { entries, position } of tail.read({ follow, signal: context.signal })) {
        yield { eventsJson: entries.map((entry) => JSON.stringify(entry)), position: BigInt(position) };
      }
    },

    async acknowledgeEvents({ consumer, position }, context) {
      await tailOf(authorize(context, 'auditor').tenant, consumer).acknowledge(Number(position));
      return {};
    },

    async *exportArchive({ runId, gold }, context) {
      const { tenant, actor } = authorize(context, 'auditor');
      if (gold) authorize(context, 'gold');
      else assertNothingWithheld(await (await StoredRun.open(store, { tenant, runId })).plan());
      for await (const chunk of exportArchive(store, { tenant, runId, gold }, actor)) yield { chunk };
    },

    async *exportAccessJournal({ fromSequence, follow }, context) {
      const chain = new Chain(store.broker, store.keys, { tenant: authorize(context, 'auditor').tenant });
      for await (const { bytes } of chain.read({ fromSequence, follow, signal: context.signal }))
        yield { frame: bytes };
    },

    listPublicKeys(_, context) {
      authorize(context, 'auditor');
      return { keys: store.keys.trusted().map((key) => ({ keyId: key.keyId, pem: formatPublicKey(key) })) };
    },
  });
}

async function listEvents(store: Store, tenant: string, { runId, pageSize, pageToken }: ListEventsRequest) {
  if (!/^\d{0,15}$/.test(pageToken)) refusePageToken();
  const size = sizeOfPage(pageSize, PAGE_SIZES);
  const options = { fromSequence: Number(pageToken) };
  const run = runId === undefined ? undefined : store.run(tenant, runId);
  if (run && !(await run.submitted())) throw run.notFound();

  const events: AnyEvent[] = [];
  for await (const more of (run ?? store.access(tenant)).events(options)) {
    if (events.push(...[more].flat()) > size) break;
  }
  return {
    eventsJson: events.slice(0, size).map((event) => JSON.stringify(event)),
    nextPageToken: String(events[size]?.sequence ?? ''),
  };
}
