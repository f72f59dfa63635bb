import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { ExecutorService } from '../../proto/gen/evalmesh/v1/executor_service_pb.js';
import { Child, freePorts } from '../support/child.js';
import { inPackage } from '../support/cluster.js';
import { nginx, startNginx, startRelay } from '../support/network.js';
import { attach, callOf, ECHO, echo, startGrpc, startSdk } from '../support/services.js';

/** Longer than it takes to give up a silent connection. */
const LONG_MS = 22_000;

const answer = (onCall) => async (input) => {
  onCall(input);
  await sleep(input === 'long' ? LONG_MS : 0);
  return input;
};
const sdk = (onCall) =>
  startSdk(
    echo({
      capabilities: { maxInFlight: 4 },
      execute: async ({ input }) => ({ output: await answer(onCall)(input) }),
    }),
  );
const grpc = (onCall) =>
  startGrpc((router) =>
    router.service(ExecutorService, {
      describe: () => ECHO,
      execute: async ({ inputJson }) => ({
        outputJson: JSON.stringify(await answer(onCall)(JSON.parse(inputJson))),
      }),
    }),
  );

const PATHS = {
  'the stream': { start: sdk },
  'JSON calls': { start: sdk, onlyHttp1: true },
  'gRPC calls': { start: grpc },
  ...(nginx && { 'the stream, behind nginx': { start: sdk, isProxied: true } }),
};

async function connectBy({ start, onlyHttp1, isProxied }) {
  const seen = [];
  const relay = await startRelay(await start((input) => seen.push(input)), { onlyHttp1 });
  const { executor } = await attach([isProxied ? await startNginx([relay]) : relay]);
  const call = (input) => executor.execute(callOf(input)).then(({ output, failure }) => output ?? failure);
  expect(await call('first')).toBe('first');
  return { seen, relay, call };
}

async function isReplaced(name, path) {
  const { seen, relay, call } = await connectBy(path);
  const lost = call('long');
  await vi.waitUntil(() => seen.includes('long'), 30_000);
  relay.forget();
  expect(await lost, name).toMatchObject({
    code: 'transport-error',
    message: expect.stringContaining('silent'),
  });
  expect(await call('next'), name).toBe('next');
  expect(seen, name).toEqual(['first', 'long', 'next']);
}

async function isKept(name, path) {
  expect(await (await connectBy(path)).call('long'), name).toBe('long');
}

async function losesNoCallThatHadNotLeft() {
  // Behind the relay, some releases of nginx would carry the call on a new connection of their own.
  const start = async (onCall) => startNginx([await sdk(onCall)]);
  const { seen, relay, call } = await connectBy({ start });
  await sleep(3000);
  relay.forget();
  expect(await call('next')).toMatchObject({ code: 'unavailable' });
  expect(await call('next')).toBe('next');
  expect(seen).toEqual(['first', 'next']);
}

async function waitsForABlockedThread(onlyHttp1) {
  const [PORT] = await freePorts(1);
  const program = `import { defineExecutor, serve } from '${inPackage('dist/sdk.js')}';
    const execute = () => ({ output: Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${LONG_MS + 6000}) });
    await serve(defineExecutor({ ...${JSON.stringify(ECHO)}, execute }));`;
  await new Child([process.execPath, '--input-type=module', '-e', program], /Serving/, { PORT }).start();
  const { executor } = await attach([await startRelay({ url: `http://127.0.0.1:${PORT}` }, { onlyHttp1 })]);
  expect(await executor.execute(callOf(0))).toMatchObject({ output: 'timed-out' });
}

// All at once, since each only waits.
test('a silent connection is replaced, and one that only has a long call is kept', async () => {
  await Promise.all([
    ...Object.entries(PATHS).flatMap((path) => [isReplaced(...path), isKept(...path)]),
    nginx && losesNoCallThatHadNotLeft(),
    ...[false, true].map(waitsForABlockedThread),
  ]);
});
