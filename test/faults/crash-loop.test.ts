import { expect, onTestFinished, test, vi } from 'vitest';
import { ConnectedRegistry } from '../../orchestrator/proxies/directory/connected-registry.js';
import { verifyRun } from '../../orchestrator/store/verify.js';
import { RunService } from '../../proto/gen/evalmesh/v1/run_service_pb.js';
import { startServe } from '../support/cluster.js';
import { startNats } from '../support/nats.js';
import { contractOf, runsOf, served, solver } from '../support/runs.js';

// Five takeovers take about a minute, so this is left to `npm run faults`.
test.runIf(process.env.FAULTS)(
  'a run that kills every owner fails, and the run that died with it each time does not',
  { timeout: 300_000 },
  async () => {
    const nats = await startNats();
    onTestFinished(() => nats.stop());
    const store = await nats.openStore();
    const { child, client } = await startServe(store, ['--nats', nats.url, '--keys-dir', nats.keysDir]);
    const { submit } = runsOf(client(RunService));

    let crashes = 0;
    let isRestarting = false;
    const { executor, calls } = solver({
      async execute({ runId }) {
        if (runId === 'poison' && !isRestarting) {
          isRestarting = true;
          await child.end('SIGKILL');
          crashes++;
          await child.start();
          isRestarting = false;
        }
        // The innocent run gets no further than the other through the first two crashes.
        await vi.waitUntil(() => runId === 'innocent' && crashes >= 2, 280_000).catch(() => {});
        return { output: 'yes' };
      },
    });
    const registry = new ConnectedRegistry(store);
    await registry.register({ tenant: 'default', actor: 'test' }, (await served(executor)).url);
    await registry.close();

    await submit(contractOf(1), { runId: 'innocent' });
    await vi.waitUntil(() => calls.length === 2, 30_000);
    // The reply may die with the replica.
    await submit(contractOf(1), { runId: 'poison' }).catch(() => {});

    const ending = async (runId) => {
      const last = await store.run('default', runId).last();
      return last.receipt && last.events.at(-1).data;
    };
    const patience = { timeout: 240_000, interval: 500 };
    expect(await vi.waitUntil(() => ending('poison'), patience)).toEqual({
      runStatus: 'failed',
      errorCode: 'worker-crashed',
    });
    expect(await vi.waitUntil(() => ending('innocent'), patience)).toMatchObject({ runStatus: 'completed' });
    expect(crashes).toBe(5);
    expect(await verifyRun(store, { tenant: 'default', runId: 'poison' })).toMatchObject({ verified: true });
  },
);
