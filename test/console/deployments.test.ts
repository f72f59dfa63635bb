// The console as operators serve it: from several replicas, over TLS, and under a proxy's path.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startNats } from '../support/nats.js';
import { testReplica } from '../support/replica.js';
import { contractOf, served, solver } from '../support/runs.js';
import { certificateFiles } from '../support/tls.js';
import { launchChromium } from './chromium.js';
import { button, gatedSolver, link, region, replicaWith, row, shows, useBrowser } from './pages.js';
import { tour } from './tour.js';

/** Passes on what is under `prefix`, without it, and notes whatever else is asked for. */
async function startProxy(prefix: string, target: string) {
  const strays = [];
  const proxy = createServer((incoming, outgoing) => {
    const { url, method, headers } = incoming;
    if (!url.startsWith(`${prefix}/`)) return strays.push(url) && outgoing.writeHead(404).end();
    const forwarded = request(target + url.slice(prefix.length), { method, headers }, (reply) =>
      reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  onTestFinished(() => proxy.close().closeAllConnections());
  return { url: `http://127.0.0.1:${proxy.address().port}${prefix}`, strays };
}

describe.skipIf(!launchChromium)('deployed', () => {
  const { signIn, newContext } = useBrowser(launchChromium);

  it('follows a run live, and cancels it, from a replica that does not run it', async () => {
    const nats = await startNats();
    onTestFinished(() => nats.stop());
    const { executor, calls, openTo } = gatedSolver();
    const first = await testReplica({ nats, services: [(await served(executor)).url] });
    const replicas = [first, await testReplica({ nats })];
    await first.submit(contractOf(30, { policy: { execution: { maxConcurrency: 64 } } }), {
      runId: 'elsewhere',
    });
    const owner = await vi.waitUntil(
      () => replicas.find(({ orchestrator }) => orchestrator.active.size),
      30_000,
    );
    const other = replicas.find((replica) => replica !== owner);

    const page = await signIn(other);
    await shows(row(page, 'elsewhere'), /running.*20 of 60/s);
    await link(page, 'elsewhere').click();
    await shows(region(page, 'Status'), /RUNNING.*20 of 60/s);
    const held = calls.filter(({ input }) => input >= 10);
    expect([other.orchestrator.active.size, held.length]).toEqual([0, 40]);
    openTo(11);
    await shows(region(page, 'Status'), /RUNNING.*22 of 60/s);

    page.once('dialog', (dialog) => dialog.accept());
    await button(page, 'Cancel run').click();
    await shows(region(page, 'Verdict'), 'The run was cancelled after 22 of 60');
    expect((await owner.finish('elsewhere')).status).toBe('cancelled');
    await expect.poll(() => held.filter(({ signal }) => signal.aborted).length).toBeGreaterThanOrEqual(38);
    expect(calls).toHaveLength(60);
  });

  it('works over TLS', async () => {
    const { certFile, keyFile } = certificateFiles();
    const tls = { cert: readFileSync(certFile), key: readFileSync(keyFile) };
    const replica = await testReplica({ tls, services: [(await served(solver().executor)).url] });
    const page = await signIn(replica, '', await newContext({ ignoreHTTPSErrors: true }));
    await tour(page);
    const protocol = await page.evaluate(() => performance.getEntriesByType('navigation')[0].nextHopProtocol);
    expect([new URL(page.url()).protocol, protocol]).toEqual(['https:', 'h2']);
  });

  it("works under a proxy's path prefix, and asks for nothing outside it", async () => {
    const { url: target, apiKey } = await replicaWith();
    const { url, strays } = await startProxy('/tools/evalmesh', target);
    const page = await signIn({ url, apiKey });
    await tour(page);
    expect([page.url(), strays]).toEqual([`${url}/`, []]);
  });
});
