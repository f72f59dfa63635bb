import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from '@connectrpc/connect';
import { createGrpcTransport } from '@connectrpc/connect-node';
import { describe, expect, it, vi } from 'vitest';
import { AuditService } from '../../proto/gen/evalmesh/v1/audit_service_pb.js';
import { ExecutorService } from '../../proto/gen/evalmesh/v1/executor_service_pb.js';
import { RunService } from '../../proto/gen/evalmesh/v1/run_service_pb.js';
import { digestBytes } from '../../schemas/json.js';
import { resourcePath } from '../../services/sdk/sdk.entry.js';
import { nginx, startNginx } from '../support/network.js';
import { testReplica } from '../support/replica.js';
import { contractOf, solver } from '../support/runs.js';
import { attach, callOf, ECHO, echo, startGrpc, startSdk } from '../support/services.js';

/** Makes the calls 32 at a time. One that did not start goes again, as in a run. */
async function callAll(executor, inputs) {
  const replies = [];
  const next = inputs.entries();
  const work = async () => {
    for (const [at, input] of next)
      do replies[at] = await executor.execute(callOf(input));
      while (replies[at].failure?.code === 'unavailable');
  };
  await Promise.all(Array.from({ length: 32 }, work));
  return replies.map(({ output, failure }) => output ?? failure);
}

describe.skipIf(!nginx)("behind nginx's grpc_pass", () => {
  const capabilities = { maxInFlight: 32 };

  it('no call is lost to the limit on a request, or made twice, whichever process nginx picks', async () => {
    const execute = vi.fn(({ input }) => ({ output: input.length }));
    const servers = await Promise.all([1, 2, 3].map(() => startSdk(echo({ capabilities, execute }))));
    const { executor } = await attach([await startNginx(servers)]);
    const sizes = Array.from({ length: 1000 }, (_, at) => (at === 500 ? 20_000_000 : 5000 + at));
    expect(
      await callAll(
        executor,
        sizes.map((size) => 'x'.repeat(size)),
      ),
    ).toEqual(sizes);
    expect(execute).toHaveBeenCalledTimes(1000);
  });

  it('a workspace arrives, and a large reply comes back', async () => {
    const archive = randomBytes(5_000_000);
    const workspace = { digest: digestBytes(archive) };
    const execute = () => ({ output: readFileSync(resourcePath(workspace.digest), 'base64') });
    const server = await startSdk(echo({ capabilities: { workspace: true }, execute }));
    const { executor } = await attach([await startNginx([server])], { fetchResource: async () => archive });
    const { output, failure } = await executor.execute(callOf(0, { controls: { workspace } }));
    expect(failure ?? digestBytes(Buffer.from(output, 'base64'))).toBe(workspace.digest);
  });

  async function callsOutlastTheTimeouts() {
    const slow = (value) => sleep(10_000, value);
    const execute = async ({ input }) => ({ output: input === 'slow' ? await slow(input) : input.length });
    const server = await startSdk(echo({ capabilities, execute, preflight: () => slow(['unmet']) }));
    const settings = 'grpc_read_timeout 8s; client_body_timeout 8s; keepalive_requests 5;';
    const { executor } = await attach([await startNginx([server], settings)]);
    const replies = Promise.all([callAll(executor, ['slow']), executor.preflight({ tools: ['git'] })]);
    expect(await callAll(executor, Array(4).fill('x'.repeat(3e6)))).toEqual(Array(4).fill(3e6));
    expect(await replies).toEqual([['slow'], ['unmet']]);
  }

  async function streamsOutlastTheTimeouts() {
    const service = await startSdk(solver({ execute: () => sleep(10_000, { output: 'yes' }) }).executor);
    const replica = await testReplica({ services: [service.url] });
    const proxy = await startNginx([replica], 'grpc_read_timeout 8s;');
    const transport = createGrpcTransport({ baseUrl: proxy.url });
    const [runs, audit] = [createClient(RunService, transport), createClient(AuditService, transport)];
    const options = { headers: { authorization: `Bearer ${replica.apiKey}` } };
    const runId = await replica.submit(contractOf(2));
    const until = async (stream, isLast) => {
      for await (const message of stream) if (isLast(message)) return true;
    };
    const hasFinish = ({ eventsJson }) => eventsJson.join().includes('"run.finished"');
    const followed = [
      until(runs.watchRun({ runId }, options), ({ run }) => run.status === 'completed'),
      until(runs.watchRun({ runId, fromSequence: 0 }, options), hasFinish),
      until(audit.tailEvents({ consumer: 'c', follow: true }, options), hasFinish),
      until(audit.exportAccessJournal({ follow: true }, options), ({ frame }) =>
        Buffer.from(frame).includes('["registrar"]'),
      ),
    ];
    await followed[0];
    await replica.keyFor(['registrar']);
    expect(await Promise.all(followed)).toEqual([true, true, true, true]);
  }

  // Both at once, since each only waits.
  it("a call, a preflight and the API's streams outlast the timeouts, and the connection that nginx retires", () =>
    Promise.all([callsOutlastTheTimeouts(), streamsOutlastTheTimeouts()]));

  it('a plain gRPC service loses no call when nginx retires a connection, and is told of the limit', async () => {
    const execute = vi.fn(({ inputJson }) => ({ outputJson: inputJson }));
    const server = await startGrpc((router) =>
      router.service(ExecutorService, { describe: () => ECHO, execute }),
    );
    const { executor } = await attach([await startNginx([server])]);
    const inputs = Array.from({ length: 1100 }, (_, at) => at);
    expect(await callAll(executor, inputs)).toEqual(inputs);
    expect(await callAll(executor, ['x'.repeat(2e6)])).toMatchObject([{ code: 'request-too-large' }]);
    expect(execute).toHaveBeenCalledTimes(1100);
  });
});
