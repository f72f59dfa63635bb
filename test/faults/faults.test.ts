// `npm run faults` makes each kind of fault ten times. FAULT_SEED chooses their order, victims and lengths.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { createRandom } from '../../orchestrator/core/statistics/random.js';
import { cancellations, heartbeats, takeovers } from '../../orchestrator/platform/runs/activity.js';
import { WORK_STREAM } from '../../orchestrator/platform/runs/queue.js';
import { ConnectedRegistry } from '../../orchestrator/proxies/directory/connected-registry.js';
import { AUDIT_STREAM, EVIDENCE_STREAM } from '../../orchestrator/store/subjects.js';
import { Child, freePorts } from '../support/child.js';
import { inPackage, startCluster } from '../support/cluster.js';
import { writeFile } from '../support/files.js';
import { inspect } from './inspect.js';
import { Workload } from './workload.js';

const ROUNDS = Number(process.env.FAULT_ROUNDS ?? 1);
const SEED = process.env.FAULT_SEED ?? '1';
/** Each restart of NATS outlasts this, so that requests fail and the runs have to wait. */
const OUTAGE_MS = 3000;
const PATIENCE = { timeout: 120_000, interval: 200 };

test(`runs come through faults unchanged (seed ${SEED})`, { timeout: 300_000 * ROUNDS }, async () => {
  const cluster = await startCluster();
  const callLog = writeFile('calls.log', '');
  const ports = await freePorts(2);
  const program = [process.execPath, inPackage('test/faults/service.mjs')];
  // More runs than one replica has slots, so that each always has some to lose.
  const config = writeFile(
    'evalmesh.yaml',
    `${readFileSync(inPackage('deploy/evalmesh.yaml'))}runSlots: 4\noutageMs: ${OUTAGE_MS}\n`,
  );
  const store = await cluster.openStore();
  const [replicas, services] = await Promise.all([
    Promise.all([cluster.serve(store, config), cluster.serve(store, config)]),
    Promise.all(ports.map((PORT) => new Child(program, /Serving/, { PORT, CALL_LOG: callLog }).start())),
  ]);
  const registry = new ConnectedRegistry(store);
  for (const port of ports)
    await registry.register({ tenant: 'default', actor: 'test' }, `http://127.0.0.1:${port}`);
  await registry.close();

  const workload = new Workload(replicas);
  await workload.run('undisturbed');
  workload.start(6);

  const lastFrame = (runId) => store.run('default', runId).last();
  await vi.waitUntil(async () => {
    const frames = await Promise.all(workload.accepted.slice(1, 7).map(lastFrame));
    return frames.filter(({ index }) => index > 2).length === 6;
  }, PATIENCE);

  /** Waits until the runs are moving again: the last fault is over when a run accepted after it has an owner. */
  async function recovery() {
    const from = workload.accepted.length;
    await vi.waitUntil(async () => {
      const runId = workload.accepted[from];
      return runId && (await lastFrame(runId)).epoch > 0;
    }, PATIENCE);
  }
  /** Strikes a replica, and returns how long each of its runs went without an owner. */
  async function loseOwner(strike) {
    const before = await Promise.all([...workload.unfinished].map(async (id) => [id, await lastFrame(id)]));
    const startMs = Date.now();
    await strike();
    const delays = [];
    for (const [runId, { epoch, nextSequence }] of before) {
      await vi.waitUntil(async () => {
        const last = await lastFrame(runId);
        return last.receipt || last.epoch > (epoch || 1);
      }, PATIENCE);
      for await (const events of store.run('default', runId).events({ fromSequence: nextSequence })) {
        const claim = events.find(({ eventKind, data }) => eventKind === 'run.claimed' && data.epoch > 1);
        if (claim) delays.push(Date.parse(claim.time) - startMs);
      }
    }
    return delays;
  }

  /** As a supervisor would, since a replica does not start while NATS is down. */
  const restart = (child) => vi.waitFor(() => child.start(), PATIENCE);

  const replicaFaults = {
    'kill an orchestrator'({ pick }) {
      const { child } = pick(replicas);
      return loseOwner(() => child.end('SIGKILL').then(() => restart(child)));
    },
    async 'pause an orchestrator'({ pick }) {
      const { child } = pick(replicas);
      return loseOwner(() => child.signal('SIGSTOP')).finally(() => child.signal('SIGCONT'));
    },
    'stop an orchestrator'({ pick }) {
      const { child } = pick(replicas);
      return loseOwner(async () => {
        expect(await child.end('SIGTERM'), child.output).toBe(0);
        await restart(child);
      });
    },
  };
  const natsFaults = {
    async 'kill a stream leader'({ downMs, round }) {
      const stream = [AUDIT_STREAM, EVIDENCE_STREAM, WORK_STREAM][round % 3];
      const leader = async () =>
        (await store.broker.retry(() => store.broker.manager.streams.info(stream))).cluster.leader;
      const node = cluster.nodes[await vi.waitUntil(leader, PATIENCE)];
      await node.end('SIGKILL');
      await sleep(downMs);
      await node.start();
      await recovery();
    },
    async 'restart all of NATS'({ downMs }) {
      const nodes = Object.values(cluster.nodes);
      await Promise.all(nodes.map((node) => node.end('SIGKILL')));
      await sleep(OUTAGE_MS + downMs);
      await Promise.all(nodes.map((node) => node.start()));
      await recovery();
    },
  };
  const serviceFaults = {
    async 'kill a service'({ pick, downMs }) {
      const service = pick(services);
      await service.end('SIGKILL');
      await sleep(downMs);
      await service.start();
    },
    async 'hang a service'({ pick, downMs }) {
      const service = pick(services);
      service.signal('SIGSTOP');
      await sleep(3000 + downMs);
      service.signal('SIGCONT');
    },
  };

  let faults = 0;
  const delaysMs = {};
  async function inflict(kinds, round, isTimed = false) {
    const random = createRandom(`${SEED}/${round}/${Object.keys(kinds)}`);
    const pick = (items) => items[Math.floor(random() * items.length)];
    const order = Object.keys(kinds).map((name) => [random(), name]);
    for (const [, name] of order.sort(([a], [b]) => a - b)) {
      await sleep(500 + random() * 1000);
      console.log(`${new Date().toISOString()} fault ${++faults}: ${name}`);
      const delays = await kinds[name]({ pick, round, downMs: random() * 2000 });
      if (isTimed && delays) delaysMs[name] = [...(delaysMs[name] ?? []), ...delays];
    }
  }
  try {
    // In every other round, replicas and NATS are struck in turn, so that a takeover can be timed.
    for (let round = 0; round < ROUNDS; round++) {
      const platform =
        round % 2
          ? [inflict({ ...replicaFaults, ...natsFaults }, round, true)]
          : [inflict(replicaFaults, round), inflict(natsFaults, round)];
      await Promise.all([...platform, inflict(serviceFaults, round)]);
    }
    await workload.finish();
  } catch (error) {
    console.log(replicas.map(({ child }) => child.output).join('\n'));
    throw error;
  }

  // A key is `runId/plan/coordinate/callId/attempt`.
  const received = new Map(workload.accepted.map((runId) => [runId, new Map()]));
  for (const line of readFileSync(callLog, 'utf8').trim().split('\n')) {
    const [runId, , ...rest] = line.split('/');
    const key = rest.join('/');
    received.get(runId).set(key, (received.get(runId).get(key) ?? 0) + 1);
  }
  const { outcome: undisturbed } = await inspect(store, 'undisturbed', received.get('undisturbed'));
  expect(undisturbed.verdict).toBe('PROGRESS');
  const totals = {};
  for (const runId of workload.accepted) {
    const { outcome, counts } = await inspect(store, runId, received.get(runId));
    expect(outcome, runId).toEqual(undisturbed);
    expect(workload.statuses.get(runId), runId).toBe('completed');
    for (const [name, count] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + count;
  }
  await vi.waitFor(async () => {
    expect(await store.broker.subjects({ stream: WORK_STREAM, subject: '>' })).toEqual([]);
    for (const bucket of [heartbeats, cancellations, takeovers])
      expect(await bucket(store, 'default').list()).toEqual([]);
  }, PATIENCE);

  console.log({ faults, runs: workload.accepted.length, ...totals });
  for (const [name, values] of Object.entries(delaysMs)) {
    values.sort((a, b) => a - b);
    const [medianMs, maxMs] = [values[values.length >> 1], values.at(-1)];
    console.log(`${name}, until the next owner:`, { runs: values.length, medianMs, maxMs });
  }
  // Otherwise the faults met nothing, and the checks above prove nothing.
  expect(totals.abandoned).toBeGreaterThan(0);
  expect(totals.claims - totals.releases).toBeGreaterThan(workload.accepted.length);
});
