import { jetstream } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { expect, onTestFinished, test, vi } from 'vitest';
import { AUDIT_STREAM, BLOB_STREAM, EVIDENCE_STREAM, runSubject } from '../orchestrator/store/subjects.js';
import { verifyRun } from '../orchestrator/store/verify.js';
import { startCluster } from './support/cluster.js';
import { testReplica } from './support/replica.js';
import { contractOf, served, solver } from './support/runs.js';

const REF = { tenant: 'default', runId: 'r' };
const STREAMS = [AUDIT_STREAM, EVIDENCE_STREAM, BLOB_STREAM];

/** Every way that JetStream has to read, copy, change or remove a stream. */
const requestsFor = (stream) => ({
  [`STREAM.MSG.GET.${stream}`]: { seq: 1 },
  [`DIRECT.GET.${stream}`]: { seq: 1 },
  [`STREAM.SNAPSHOT.${stream}`]: { deliver_subject: 'out' },
  [`CONSUMER.CREATE.${stream}`]: { stream_name: stream, config: { deliver_subject: 'out' } },
  [`CONSUMER.CREATE.${stream}.audit`]: { stream_name: stream, config: { name: 'audit' } },
  [`CONSUMER.DURABLE.CREATE.${stream}.own`]: { stream_name: stream, config: { durable_name: 'own' } },
  [`CONSUMER.DELETE.${stream}.audit`]: undefined,
  [`STREAM.CREATE.COPY_${stream}`]: { name: `COPY_${stream}`, sources: [{ name: stream }] },
  [`STREAM.UPDATE.${stream}`]: { name: stream, max_msgs: 1 },
  [`STREAM.MSG.DELETE.${stream}`]: { seq: 1 },
  [`STREAM.PURGE.${stream}`]: undefined,
  [`STREAM.DELETE.${stream}`]: undefined,
});

test("under deploy/nats.conf, an auditor's credentials read the journal and can do nothing else", async () => {
  const cluster = await startCluster();
  const { servers, password } = cluster.login('auditor');
  const [admin, auditor, service] = await Promise.all([
    cluster.openStore('admin'),
    connect({ servers, user: 'auditor', pass: password }),
    served(solver().executor),
  ]);
  onTestFinished(() => auditor.close());
  const overheard = [];
  const listen = () =>
    auditor.subscribe('>', { callback: (_, message) => void overheard.push(message.string()) });
  const listening = listen();
  await auditor.flush();
  const replica = await testReplica({
    store: { nats: cluster.login('orchestrator'), keysDir: cluster.keysDir },
    services: [service.url],
    auditConsumers: ['audit'],
  });
  const samples = [{ sampleId: 's', input: 1, expected: 'planted-gold' }];
  await replica.run(contractOf(0, { dataset: { datasetId: 'd', version: '1', samples } }), { runId: 'r' });
  const { streams, consumers } = admin.broker.manager;
  const contents = () =>
    Promise.all(
      STREAMS.map(async (name) => {
        const { config, state } = await streams.info(name);
        return { config, messages: state.messages, last: state.last_seq };
      }),
    );
  const before = await contents();

  const journal = jetstream(auditor, { apiPrefix: 'journal' });
  const consumer = await journal.consumers.get(AUDIT_STREAM, 'audit');
  const frames = [];
  for await (const message of await consumer.fetch({ max_messages: before[0].messages })) {
    frames.push(message.string());
    await message.ackAck();
  }
  expect(frames).toHaveLength(before[0].messages);
  expect(frames.join()).toContain('run.finished');
  await vi.waitUntil(async () => (await consumers.info(AUDIT_STREAM, 'audit')).num_ack_pending === 0, 30_000);

  // With nobody listening, a request that leads nowhere fails at once.
  listening.unsubscribe();
  const answered = [];
  const ask = async (subject, body) => {
    const reply = await auditor.request(subject, JSON.stringify(body), { timeout: 30_000 }).catch(() => {});
    if (reply && !reply.json().error) answered.push(subject);
  };
  for (const [api, body] of STREAMS.flatMap((stream) => Object.entries(requestsFor(stream))))
    await Promise.all([ask(`$JS.API.${api}`, body), ask(`journal.${api}`, body)]);
  expect(answered).toEqual([`journal.STREAM.MSG.GET.${AUDIT_STREAM}`]);

  // Neither a message of its own, nor an answer that it has the server address for it, reaches a stream.
  await expect(journal.publish(runSubject(REF), 'forged')).rejects.toThrow();
  overheard.push(...frames);
  listen();
  for (const reply of [runSubject(REF), `$JS.API.STREAM.DELETE.${AUDIT_STREAM}`])
    auditor.publish(`journal.STREAM.INFO.${AUDIT_STREAM}`, '', { reply });
  await vi.waitUntil(
    () => overheard.filter((text) => text.includes('stream_info_response')).length >= 2,
    30_000,
  );

  const { manager } = replica.orchestrator.store.broker;
  await expect(manager.streams.delete(AUDIT_STREAM)).rejects.toThrow(/permission/i);
  await expect(connect({ servers })).rejects.toThrow(/authorization/i);

  expect(overheard.join()).not.toContain('planted-gold');
  expect(await contents()).toEqual(before);
  expect(await verifyRun(admin, REF)).toMatchObject({ verified: true, gold: 'checked' });
});
