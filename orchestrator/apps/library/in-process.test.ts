import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { declarationOf, executorOf, samplesOf } from '../../../test/support/declarations.js';
import { evaluate } from './core.entry.js';

const samples = samplesOf(60).map((sample) => ({ ...sample, expected: sample.input }));
const echoing = async (executor, policy = {}) =>
  (
    await evaluate(
      declarationOf(0, { dataset: { datasetId: 'd', samples }, decision: undefined, policy }, executor),
    )
  ).report;

test('a handler that reuses its reply gives each call its own answer', async () => {
  const reply = {};
  const report = await echoing(
    executorOf(undefined, { execute: ({ input }) => Object.assign(reply, { output: input }) }),
  );
  expect(report.analyses['correct:new']).toMatchObject({ estimate: 1, unitCount: 60 });
});

test('one that waits after writing to it fails, and is never scored as wrong', async () => {
  const reply = {};
  const execute = ({ input }) => {
    reply.output = input;
    return sleep(2, reply);
  };
  const report = await echoing(executorOf(undefined, { execute }));
  expect(report.failures[0].code).toBe('reply-shared');
  expect(report.analyses['correct:new'].estimate ?? 1).toBe(1);
});

test('a handler that outlives its time limit keeps its slot', async () => {
  let [running, most] = [0, 0];
  const execute = async ({ input, variantId }) => {
    most = Math.max(most, ++running);
    if (input === 0 && variantId === 'old') await sleep(900);
    running--;
    return { output: input };
  };
  const report = await echoing(executorOf(undefined, { capabilities: {}, execute }), {
    execution: { timeoutMs: 300 },
  });
  expect([most, report.analyses['correct:new'].estimate]).toEqual([1, 1]);
});
