// Prints a line for each run that has finished since the last time, once its chain and receipt check out.
// It needs a NATS client and a public key, and nothing of evalmesh.
//
//   node consumer.js nats://127.0.0.1:4222 public-key.pem
//
// It logs in with NATS_USER and NATS_PASSWORD, if set. As the auditor of deploy/nats.conf, also set
// NATS_API_PREFIX=journal.
import { createPublicKey, hash, verify } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';

const STREAM = 'EVALMESH_AUDIT';
const CONSUMER = 'audit';
const { NATS_USER: user, NATS_PASSWORD: pass, NATS_API_PREFIX: apiPrefix } = process.env;
const [servers, keyFile] = process.argv.slice(2);
if (!keyFile) {
  console.error('usage: node consumer.js nats://HOST:4222 public-key.pem');
  process.exit(2);
}
const publicKeys = readFileSync(keyFile, 'utf8')
  .match(/-----BEGIN[^-]+-----[^-]+-----END[^-]+-----/g)
  .map((pem) => createPublicKey(pem));
const digest = (bytes) => `sha256:${hash('sha256', bytes)}`;

/** A seal is canonical JSON, so the signed text is the receipt just as it stands there. */
function isSigned(frameLine, { receipt, signature }) {
  const signed = Buffer.from(JSON.stringify(receipt));
  return (
    receipt.chainHead === digest(frameLine) &&
    publicKeys.some((key) => verify(null, signed, key, Buffer.from(signature, 'hex')))
  );
}

/** Whether each message of the run names the one before it. */
async function isChained(subject) {
  const from = (seq) => manager.streams.getMessage(STREAM, { seq, next_by_subj: subject });
  let previous;
  for (let message = await from(1); message; message = await from(message.seq + 1)) {
    if (JSON.parse(message.string().split('\n')[0]).previous !== previous) return false;
    previous = digest(message.data);
  }
  return true;
}

/** What the consumer has yet to deliver. To follow the stream, use `consume()` alone. */
async function* stored(consumer) {
  if ((await consumer.info()).num_pending === 0) return;
  for await (const message of await consumer.consume()) {
    yield message;
    if (message.info.pending === 0) return;
  }
}

const connection = await connect({ servers, user, pass });
const manager = await jetstreamManager(connection, { checkAPI: false, ...(apiPrefix && { apiPrefix }) });
// A reader who may not create a consumer uses the one that the server's `auditConsumers` made.
await manager.consumers
  .info(STREAM, CONSUMER)
  .catch(() => manager.consumers.add(STREAM, { durable_name: CONSUMER, ack_policy: 'explicit' }));

for await (const message of stored(await manager.jetstream().consumers.get(STREAM, CONSUMER))) {
  const [frameLine, sealLine] = message.string().split('\n');
  const seal = JSON.parse(sealLine);
  if (seal.receipt) {
    const { tenant, runId, events } = JSON.parse(frameLine);
    const verified = isSigned(frameLine, seal) && (await isChained(message.subject));
    console.log(JSON.stringify({ tenant, runId, runStatus: events.at(-1).data.runStatus, verified }));
  }
  message.ack();
}
await connection.drain();
