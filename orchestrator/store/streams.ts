import { DiscardPolicy, type JetStreamManager, type StreamConfig } from '@nats-io/jetstream';
import type { NatsConnection } from '@nats-io/transport-node';
import { asFinalError, isOverConsumerLimit, isStreamMissing } from './nats-error.js';
import { compareVersions } from './server-version.js';

export type StreamSpec = Partial<StreamConfig> & { name: string };

/** Each reader and each tenant's queue is a consumer. From this version on, NATS takes -1 for 1,000. */
const CONSUMERS_LIMITED_FROM = '2.15';
const MAX_CONSUMERS = 1_000_000;

/** A new stream is on disk, and refuses new messages rather than dropping old ones. */
export async function ensureStream(
  {
    connection,
    manager,
    replicas,
  }: { connection: NatsConnection; manager: JetStreamManager; replicas: number },
  spec: StreamSpec,
): Promise<void> {
  const { streams } = manager;
  const found = await streams.info(spec.name).catch((error) => {
    if (!isStreamMissing(error)) throw error;
  });
  if (!found) {
    const config = { discard: DiscardPolicy.New, num_replicas: replicas, ...spec };
    // An account's own limit on consumers stands, and no stream may name a higher one.
    await streams.add({ ...config, max_consumers: MAX_CONSUMERS }).catch((error) => {
      if (!isOverConsumerLimit(error)) throw error;
      return streams.add(config);
    });
  } else if (
    found.config.max_consumers <= 0 &&
    compareVersions(connection.info?.version ?? '', CONSUMERS_LIMITED_FROM) >= 0
  ) {
    // A user who may not change the stream can still work with it.
    await streams.update(spec.name, { max_consumers: MAX_CONSUMERS } as StreamConfig).catch((error) => {
      if (!asFinalError(error)) throw error;
    });
  }
}
