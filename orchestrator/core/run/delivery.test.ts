import { setImmediate } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { collect, declarationOf, executorOf } from '../../../test/support/declarations.js';
import { evaluate } from '../../apps/library/core.entry.js';

const delivering = (eventDelivery, executor = executorOf(), count = 50) =>
  declarationOf(count, { policy: { eventDelivery } }, executor);
const required = { writerMode: 'required' };

function writerOf(failsAt = (_event) => false) {
  const events = [];
  let writing = false;
  async function write(event) {
    if (writing || failsAt(event)) throw new Error('disk full');
    writing = true;
    await setImmediate();
    events.push(event);
    writing = false;
  }
  return { events, write };
}

test('a plain writer gets every event in order, one at a time, and each start before its call', async () => {
  const eventWriter = writerOf();
  const announced = ({ sampleId, variantId }) =>
    eventWriter.events.some(({ data }) => data.sampleId === sampleId && data.variantId === variantId);
  const executor = executorOf((call) => (announced(call) ? undefined : { failure: { code: 'early' } }));
  const { report } = await evaluate(delivering(required, executor), { eventWriter });

  expect([report.status.runStatus, report.failures]).toEqual(['completed', []]);
  expect(eventWriter.events.map(({ sequence }) => sequence)).toEqual(
    eventWriter.events.map((_, index) => index),
  );
  expect(eventWriter.events.slice(-2).map(({ eventKind }) => eventKind)).toEqual([
    'decision.completed',
    'report.materialized',
  ]);
});

test('a batch writer gets the events that arrived meanwhile together', async () => {
  const batches = [];
  await evaluate(delivering(required), {
    eventWriter: { writeBatch: (events) => void batches.push(events) },
  });
  expect(batches.flat().length).toBeGreaterThan(10 * batches.length);
});

test('a required writer that is absent fails the run before any call', async () => {
  const executor = executorOf();
  const { status, error } = await evaluate(delivering(required, executor));
  expect([status, error.code, error.stage, executor.calls]).toEqual([
    'failed',
    'EXECUTION_RUNTIME_EVENT_WRITER_REQUIRED',
    'configuration',
    [],
  ]);
});

test('a writer is refused while delivery is disabled', async () => {
  await expect(evaluate(delivering({}), { eventWriter: writerOf() })).rejects.toMatchObject({
    code: 'EVAL_RUNTIME_INPUT_INVALID',
  });
});

test.each([
  ['execution.attempt.completed', 'event-writer-failed', 32],
  ['decision.completed', 'decision-event-writer-failed', 100],
  ['report.materialized', 'report-event-writer-failed', 100],
])('a failed write of %s fails the run, stops the calls and keeps the records', async (kind, code, calls) => {
  const executor = executorOf();
  const result = await evaluate(delivering(required, executor), {
    eventWriter: writerOf(({ eventKind }) => eventKind === kind),
  });
  expect([result.status, result.error.code, result.decision.verdict]).toEqual(['failed', code, undefined]);
  expect(executor.calls).toHaveLength(calls);
  expect(await collect(result.records('execution'))).toHaveLength(calls);
});

test('an optional writer that fails misses the rest of that stage, and the run completes', async () => {
  const eventWriter = writerOf(({ eventKind }) => eventKind === 'execution.attempt.completed');
  expect((await evaluate(delivering({ writerMode: 'optional' }), { eventWriter })).decision.verdict).toBe(
    'PROGRESS',
  );
  const kinds = eventWriter.events.map(({ eventKind }) => eventKind);
  expect([kinds.includes('execution.run.completed'), kinds.includes('evaluation.run.completed')]).toEqual([
    false,
    true,
  ]);
});

test.each([
  ['per-batch', [32, 64, 96, 100]],
  ['per-coordinate', Array.from({ length: 100 }, (_, index) => index + 1)],
  ['start-end-only', []],
])('progress comes %s', async (progressGranularity, completed) => {
  const events = [];
  await evaluate(delivering({ progressGranularity }), { onEvent: (event) => events.push(event) });
  expect(
    events
      .filter(({ eventKind }) => eventKind === 'evaluation.run.progress')
      .map(({ data }) => data.completed),
  ).toEqual(completed);
});

test('a slow observer loses the oldest events, and does not hold the run', async () => {
  const seen = [];
  let release: () => void;
  const blocked = new Promise<void>((resolve) => {
    release = resolve;
  });
  await evaluate(delivering({}), {
    eventBufferCapacity: 2,
    onEvent: ({ eventKind }) => seen.push(eventKind) && blocked,
  });
  release();
  await vi.waitFor(() =>
    expect(seen).toEqual(['execution.run.started', 'decision.completed', 'report.materialized']),
  );
});

test('an observer that throws is reported beside the untouched result', async () => {
  const onEvent = ({ eventKind }) =>
    eventKind === 'report.materialized' && setImmediate().then(() => Promise.reject(new Error()));
  await expect(evaluate(delivering({}), { onEvent })).rejects.toMatchObject({
    code: 'EVAL_RUNTIME_EVENT_OBSERVER_FAILED',
    runResult: { decision: { verdict: 'PROGRESS' } },
  });
});
