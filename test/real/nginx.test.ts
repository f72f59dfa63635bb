import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from '@connectrpc/connect';
import { createGrpcTransport } from '@connectrpc/connect-node';
import { expect, test } from 'vitest';
import { RunService } from '../../proto/gen/evalmesh/v1/run_service_pb.js';
import { nginx, startNginx } from '../support/network.js';
import { testReplica } from '../support/replica.js';
import { contractOf, runsOf, solver } from '../support/runs.js';
import { startSdk } from '../support/services.js';

test("calls of 70 s, and the watch on their run, outlast nginx's default timeouts", {
  timeout: 240_000,
}, async () => {
  expect(nginx, 'nginx must be installed').toBeTruthy();
  const { executor, calls } = solver({ execute: () => sleep(70_000, { output: 'yes' }) });
  const replica = await testReplica({ services: [(await startNginx([await startSdk(executor)])).url] });
  const authorize = (next) => (request) => {
    request.header.set('authorization', `Bearer ${replica.apiKey}`);
    return next(request);
  };
  const transport = createGrpcTransport({
    baseUrl: (await startNginx([replica])).url,
    interceptors: [authorize],
  });
  const { status, report } = await runsOf(createClient(RunService, transport)).run(contractOf(2));
  expect(status).toBe('completed');
  expect(['old', 'new'].map((id) => report.analyses[`correct:${id}`].estimate)).toEqual([1, 1]);
  expect(calls).toHaveLength(4);
});
