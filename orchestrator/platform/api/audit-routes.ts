import type { ConnectRouter } from '@connectrpc/connect';
import { AuditService, type ListEventsRequest } from '../../../proto/gen/evalmesh/v1/audit_service_pb.js';
import { refuse } from '../../../schemas/errors.js';
import { id } from '../../../schemas/fields.js';
import { createValidator } from '../../../schemas/validate.js';
import { exportArchive } from '../../store/archive.js';
import { Chain } from '../../store/chain.js';
import type { AnyEvent } from '../../store/frame.js';
import { formatPublicKey, parsePublicKeys } from '../../store/keyring.js';
import type { Store } from '../../store/store.js';
import { AuditTail, type TailBatch } from '../../store/tail.js';
import { verifyRun } from '../../store/verify.js';
import { findGoldReads } from '../access/gold-reads.js';
import { assertNothingWithheld } from '../access/withhold.js';
import { StoredRun } from '../runs/documents.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { refusePageToken, sizeOfPage } from '../runs/paging.js';
import { assertReusable, evidenceOf } from '../runs/sources.js';
import { authorize } from './caller.js';
import { passUnbuffered, withHeartbeats } from './heartbeat.js';

const PAGE_SIZES = { byDefault: 500, max: 2000 };
const names = createValidator(id);

export function addAuditRoutes(router: ConnectRouter, { store, index, shared }: Orchestrator): void {
  const tailOf = (tenant: string, consumer: string) =>
    new AuditTail(store, tenant, names.parse(consumer, ['consumer']));
  router.service(AuditService, {
    async verifyRun({ runId }, context) {
      const { tenant } = authorize(context, 'auditor');
      const verification = await verifyRun(store, { tenant, runId });
      return { verified: verification.verified, verificationJson: JSON.stringify(verification) };
    },

    listEvents: (request, context) => listEvents(store, authorize(context, 'auditor').tenant, request),

    async listGoldReads({ runId, pageSize, pageToken }, context) {
      const ref = { tenant: authorize(context, 'auditor').tenant, runId };
      const before = sequenceOf(pageToken) || Infinity;
      const size = sizeOfPage(pageSize, PAGE_SIZES);
      const { datasetDigest } = (await StoredRun.open(store, ref)).submitted.data;
      const reads = await findGoldReads(store, ref, { datasetDigest, count: size + 1, before });
      return {
        eventsJson: reads.slice(0, size).map((event) => JSON.stringify(event)),
        nextPageToken: reads.length > size ? String(reads[size - 1]?.sequence) : '',
      };
    },

    async *tailEvents({ consumer, follow }, context) {
      const tail = tailOf(authorize(context, 'auditor').tenant, consumer);
      const start = await tail.acknowledged();
      const batches = tail.read({ follow, signal: context.signal });
      const beat = (latest?: TailBatch) => ({ entries: [], position: latest?.position ?? start });
      passUnbuffered(context);
      for await (const { entries, position } of withHeartbeats(batches, beat)) {
        yield { eventsJson: entries.map((entry) => JSON.stringify(entry)), position: BigInt(position) };
      }
    },

    async acknowledgeEvents({ consumer, position }, context) {
      await tailOf(authorize(context, 'auditor').tenant, consumer).acknowledge(Number(position));
      return {};
    },

    async *exportArchive({ runId, gold, portable }, context) {
      const { tenant, actor } = authorize(context, 'auditor');
      const open = () => StoredRun.open(store, { tenant, runId });
      if (gold || portable) authorize(context, 'gold');
      else assertNothingWithheld(await (await open()).plan());
      if (portable) await assertPortable(store, await open());
      for await (const chunk of exportArchive(store, { tenant, runId, gold, portable }, actor))
        yield { chunk };
    },

    async importArchive(requests, context) {
      const { tenant } = authorize(context, 'dispatcher');
      if (shared)
        refuse(
          [],
          'a server takes no run from a file; record the baseline on the server, and name it as in @branch=main',
        );
      const messages = requests[Symbol.asyncIterator]();
      const { value: first } = await messages.next();
      async function* chunks() {
        if (first) yield first.chunk;
        for await (const { chunk } of { [Symbol.asyncIterator]: () => messages }) yield chunk;
      }
      const keys = first?.publicKeys.length ? parsePublicKeys(first.publicKeys.join('\n')) : undefined;
      const { importArchive } = await import('../runs/saved/import-archive.js');
      const { run, keyId } = await importArchive(store, tenant, chunks(), keys);
      await index.refresh(run);
      return { runId: run.ref.runId, keyId };
    },

    async *exportAccessJournal({ fromSequence, follow }, context) {
      const chain = new Chain(store.broker, store.keys, { tenant: authorize(context, 'auditor').tenant });
      const frames: AsyncIterable<{ bytes: Uint8Array }> = chain.read({
        fromSequence,
        follow,
        signal: context.signal,
      });
      const beat = () => (follow ? { bytes: new Uint8Array() } : undefined);
      passUnbuffered(context);
      for await (const { bytes } of withHeartbeats(frames, beat)) yield { frame: bytes };
    },

    listPublicKeys(_, context) {
      authorize(context, 'auditor');
      return { keys: store.keys.trusted().map((key) => ({ keyId: key.keyId, pem: formatPublicKey(key) })) };
    },
  });
}

async function assertPortable(store: Store, run: StoredRun): Promise<void> {
  await run.requireReport();
  await assertReusable(store, run);
  if (!run.hasSamples || (await evidenceOf(store, run)).length > 1)
    refuse(
      [],
      `run ${run.ref.runId} does not hold all of its samples and calls; make one that does with --from, and export that`,
    );
}

function sequenceOf(pageToken: string): number {
  return /^\d{0,15}$/.test(pageToken) ? Number(pageToken) : refusePageToken();
}

async function listEvents(store: Store, tenant: string, { runId, pageSize, pageToken }: ListEventsRequest) {
  const size = sizeOfPage(pageSize, PAGE_SIZES);
  const options = { fromSequence: sequenceOf(pageToken) };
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
