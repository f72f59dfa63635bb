import { expect, it } from 'vitest';
import { readSettings } from './settings.js';

const ON = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://localhost:4318' };

it.each([
  {},
  { OTEL_EXPORTER_OTLP_ENDPOINT: ' ', OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' },
  { OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: 'http://localhost:4318' },
  { ...ON, OTEL_SDK_DISABLED: 'TRUE' },
  { ...ON, OTEL_TRACES_EXPORTER: 'none' },
])('exports nothing with %j', (env) => {
  expect(readSettings(env)).toBeUndefined();
});

it('prefers the variables for traces, and exports gold only under its own', () => {
  const forServices = { ...ON, OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: 'true' };
  expect(readSettings(forServices)).toEqual({
    protocol: 'http/protobuf',
    collector: { host: 'localhost', port: 4318 },
    withGold: false,
  });
  expect(
    readSettings({
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'localhost:4317',
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: 'grpc',
      EVALMESH_OTEL_GOLD: 'true',
    }),
  ).toEqual({ protocol: 'grpc', collector: { host: 'localhost', port: 4317 }, withGold: true });
});

it('refuses what the SDK would replace with its default', () => {
  expect(() => readSettings({ OTEL_EXPORTER_OTLP_ENDPOINT: 'collector:4318' })).toThrow('is not a URL');
  expect(() => readSettings({ ...ON, OTEL_EXPORTER_OTLP_PROTOCOL: 'http' })).toThrow('one of http/protobuf');
});
