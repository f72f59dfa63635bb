import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** A local server for one test. `answer` returns `{status, headers, body}`, or takes over the response. */
export async function standIn(answer) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const raw = await text(request);
    const { method, url, headers, socket } = request;
    requests.push({ method, url, headers, port: socket.remotePort, body: raw ? JSON.parse(raw) : undefined });
    const reply = await answer(requests.at(-1), response);
    if (!reply) return;
    response.writeHead(reply.status ?? 200, reply.headers);
    response.end(
      typeof reply.body === 'string' || Buffer.isBuffer(reply.body) ? reply.body : JSON.stringify(reply.body),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => {
    server.closeAllConnections();
    return new Promise((resolve) => server.close(resolve));
  };
  onTestFinished(close);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, close };
}

/** A call to an executor, with whatever a test does not care about filled in. */
export function callWith(fields) {
  return {
    runId: 'run',
    executionPlanDigest: 'plan',
    sampleId: 'sample',
    variantId: 'variant',
    trialIndex: 0,
    idempotencyKey: 'key',
    attemptNumber: 1,
    signal: new AbortController().signal,
    input: 'question',
    config: {},
    ...fields,
  };
}

export const prompt = (content) => ({ name: 'p', kind: 'prompt', source: 'inline', content });
