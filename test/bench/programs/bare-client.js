// A Connect client that only calls. Usage: bare-client.js URL CALLS
import { createClient } from '@connectrpc/connect';
import { createConnectTransport } from '@connectrpc/connect-node';
import { ExecutorService } from '../../../proto/gen/evalmesh/v1/executor_service_pb.ts';

const [baseUrl, calls] = process.argv.slice(2);
const client = createClient(
  ExecutorService,
  createConnectTransport({ baseUrl, httpVersion: '1.1', useBinaryFormat: false }),
);
const inputJson = JSON.stringify('x'.repeat(400));
let left = Number(calls);
const start = performance.now();
await Promise.all(
  Array.from({ length: 64 }, async () => {
    while (left-- > 0) await client.execute({ inputJson });
  }),
);
console.log((performance.now() - start) / 1000);
