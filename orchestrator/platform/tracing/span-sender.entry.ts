// The process that sends spans to the collector, with the SDK's own batching and exporters. See span-handover.ts.
import { createRequire } from 'node:module';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { DiagLogLevel, diag } from '@opentelemetry/api';
import { getNumberFromEnv, setGlobalErrorHandler } from '@opentelemetry/core';
import { OTLPTraceExporter as GrpcExporter } from '@opentelemetry/exporter-trace-otlp-grpc';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import {
  defaultResource,
  detectResources,
  envDetector,
  resourceFromAttributes,
} from '@opentelemetry/resources';
import { BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { tryParseJson } from '../../../schemas/json.js';
import type { Settings } from './settings.js';
import type { FromSender, ToSender } from './span-handover.js';

const MAX_LINGER_MS = 30_000;
const PROBE_AFTER_MS = 50;

const EXPORTERS = { 'http/protobuf': ProtobufExporter, 'http/json': JsonExporter, grpc: GrpcExporter };

const tell = (message: FromSender) => void process.stdout.write(`${JSON.stringify(message)}\n`);
const warn = (problem: string) => tell({ problem });
function refused(error: unknown): void {
  const { message, code } = error as NodeJS.ErrnoException;
  warn(`the collector did not take some spans: ${message || code}`);
}

const ignore = () => {};
diag.setLogger({ error: warn, warn, info: ignore, debug: ignore, verbose: ignore }, DiagLogLevel.WARN);
setGlobalErrorHandler(refused);
process.stdout.on('error', ignore);

const { protocol, collector, withGold }: Settings = JSON.parse(process.argv[2] ?? '');
const { version } = createRequire(import.meta.url)('evalmesh/package.json');
const instrumentationScope = { name: 'evalmesh', version };
const resource = defaultResource()
  .merge(resourceFromAttributes({ 'service.name': 'evalmesh', 'service.version': version }))
  .merge(detectResources({ detectors: [envDetector] }));

// A run makes spans in bursts that the SDK's default queue of 2,048 cannot hold, and a flush sends all batches at once.
const exporter = new EXPORTERS[protocol]({ concurrencyLimit: Infinity });
const batches = new BatchSpanProcessor(exporter, {
  maxQueueSize: getNumberFromEnv('OTEL_BSP_MAX_QUEUE_SIZE') ?? (withGold ? 16_384 : 65_536),
  maxExportBatchSize: getNumberFromEnv('OTEL_BSP_MAX_EXPORT_BATCH_SIZE') ?? (withGold ? 64 : 512),
});

/** Settles only if nothing listens. The exporters would retry in silence, while the program waits to exit. */
function findAbsent(): Promise<void> {
  return new Promise((resolve) => {
    const probe = connect(collector, () => probe.destroy()).unref();
    probe.on('error', ({ code }: NodeJS.ErrnoException) => {
      if (code !== 'ECONNREFUSED') return;
      warn(
        `the collector is not listening on ${collector.host}, port ${collector.port}; a background process goes on trying`,
      );
      resolve();
    });
  });
}

async function flushAll(): Promise<void> {
  await new Promise((resolve) => {
    const timer = setTimeout(() => findAbsent().then(resolve), PROBE_AFTER_MS);
    const sent = batches
      .forceFlush()
      .catch(refused)
      .then(() => exporter.forceFlush());
    void sent.then(resolve).finally(() => clearTimeout(timer));
  });
  tell({ flushed: true });
}

for await (const line of createInterface(process.stdin)) {
  // The last line is cut off if the orchestrator was killed as it wrote.
  const { spans = [], flush } = (tryParseJson(line, JSON.parse) ?? {}) as Partial<ToSender>;
  for (const span of spans)
    batches.onEnd({ ...span, spanContext: () => span.context, resource, instrumentationScope });
  if (flush) void flushAll();
}
setTimeout(() => process.exit(), MAX_LINGER_MS).unref();
await batches.shutdown().catch(ignore);
