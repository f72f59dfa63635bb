import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, expect, it, vi } from 'vitest';
import { Ticket } from './admission.js';
import { createShare, Thread } from './shared-thread.js';

afterEach(() => vi.restoreAllMocks());

/** An executor and an evaluator on one thread, under a clock that only `block` moves. */
function start() {
  let nowMs = 1;
  vi.spyOn(performance, 'now').mockImplementation(() => nowMs);
  vi.spyOn(performance, 'eventLoopUtilization').mockImplementation((before) => ({
    active: nowMs - (before?.active ?? 0),
    utilization: 1,
  }));
  const thread = new Thread();
  const [executor, evaluator] = ['executor', 'evaluator'].map((kind) => createShare(kind, thread));
  const order = [];
  const call = (share, name, work) =>
    share.inTurn(new Ticket(), async () => {
      const startMs = nowMs;
      await work();
      order.push(name);
      return share.timeSince(startMs);
    });
  return {
    order,
    block: (ms) => (nowMs += ms),
    execute: (name, work = () => sleep(10)) => call(executor, name, work),
    evaluate: (work) => call(evaluator, 'evaluated', work),
  };
}

it.each([
  ['at once', (block) => block(60)],
  ['after an await', (block) => sleep(1).then(() => block(60))],
])('an evaluator that blocks %s takes turns with the executor', async (_, work) => {
  const { order, block, execute, evaluate } = start();
  for (let round = 0; round < 2; round++) {
    const times = await Promise.all([execute('first'), evaluate(() => work(block)), execute('second')]);
    expect([order.splice(0), times]).toEqual([
      ['first', 'evaluated', 'second'],
      [0, 60, 0],
    ]);
  }
});

it('an evaluator that has shown that it does not block waits for nobody', async () => {
  const { order, execute, evaluate } = start();
  await evaluate(() => {});
  await Promise.all([execute('executed'), evaluate(() => {})]);
  expect(order).toEqual(['evaluated', 'evaluated', 'executed']);
});

it.each([
  [0, 3000],
  [500, 3560],
])('a long call is relieved of a block only if that held up its end (%d ms later)', async (laterMs, ms) => {
  const { block, execute, evaluate } = start();
  const time = execute('long', async () => {
    await sleep(1);
    block(3000);
    await evaluate(() => block(60));
    block(laterMs);
  });
  expect(await time).toBe(ms);
});
