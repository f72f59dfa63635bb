// A host that hangs, which the real dsh cannot be made to do.
import { expect, it, vi } from 'vitest';
import { withAgent } from './agents.js';

const never = () => new Promise(() => {});

async function askHost({ whenIdle = async () => {}, dispose = async () => {} }, use) {
  const stop = new AbortController();
  const agent = { status: 'idle', whenIdle, cancel: vi.fn() };
  agent.followup = () => {
    agent.status = 'running';
    stop.abort();
  };
  const host = {
    get() {},
    on: () => () => {},
    agents: { get: () => agent, create: async () => ({ agent, dispose }) },
  };
  const guarded = new Set();
  const setting = { host, caller: {}, selection: {}, cleanupTimeoutMs: 5 };
  return { reply: await withAgent(setting, { signal: stop.signal }, guarded, use), agent, guarded };
}

it('keeps a cancellation, still closes the session, and goes on guarding an agent that does not stop', async () => {
  const dispose = vi.fn(async () => {});
  const { reply, agent, guarded } = await askHost({ whenIdle: never, dispose }, ({ ask }) => ask('Well?'));
  expect(reply.failure.code).toBe('cancelled');
  expect([agent.cancel.mock.calls.length, dispose.mock.calls.length, guarded.size]).toEqual([1, 1, 1]);
});

it('fails an answer whose session does not close, and keeps its usage', async () => {
  const answer = async () => ({ output: 'yes', usage: { inputTokens: 1 } });
  expect((await askHost({}, answer)).reply).toEqual(await answer());
  expect((await askHost({ dispose: never }, answer)).reply).toMatchObject({
    usage: { inputTokens: 1 },
    failure: { code: 'dsh-cleanup-failed', message: expect.stringContaining('did not close') },
  });
});
