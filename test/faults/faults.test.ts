// Without FAULTS, each kind of fault is made once. `npm run faults` makes 1,000.
// FAULT_SEED chooses their order, their victims and their lengths.
import { appendFileSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { createRandom } from '../../orchestrator/core/statistics/random.js';
import { cancellations, heartbeats, takeovers } from '../../orchestrator/platform/runs/activity.js';
import { WORK_STREAM } from '../../orchestrator/platform/runs/queue.js';
import { inspect } from './inspect.js';
import { createLanes, type Lane } from './kinds.js';
import { PATIENCE, type Site, startSite } from './site.js';
import { Workload } from './workload.js';

const FAULTS = Number(process.env.FAULTS ?? 0);
const SEED = process.env.FAULT_SEED ?? (FAULTS ? `${Date.now() % 1e6}` : '1');

test(`runs come through faults unchanged (seed ${SEED})`, {
  timeout: 600_000 + 10_000 * FAULTS,
}, async () => {
  const say = (text: string) => console.log(`${new Date().toISOString().slice(11, 23)} ${text}`);
  say(`FAULT_SEED=${SEED}`);
  const site = await startSite();
  const { store, replicas, hasNetwork } = site;
  if (FAULTS && !hasNetwork)
    throw new Error('partitions need network namespaces; run this as root, with iproute2');
  const workload = new Workload(replicas);
  const made: Record<string, number> = {};
  let count = 0;

  const rounds = Object.entries(createLanes(site, workload)).map(([name, lane]) => {
    const { share, kinds } = { ...lane, kinds: { ...lane.kinds, ...(hasNetwork && lane.networkKinds) } };
    const deck = dealEndlessly(kinds, `${SEED}/${name}`);
    return async () => {
      for (let at = 0; at < (FAULTS ? share : Object.keys(kinds).length); at++) {
        const { kind, draw } = deck.next().value;
        await draw.wait(FAULTS ? 2 * lane.pauseMs : 1000);
        if (FAULTS && count >= FAULTS) return;
        say(`fault ${++count}: ${kind}`);
        while ((await kinds[kind](draw)) === 0) await sleep(200);
        made[kind] = (made[kind] ?? 0) + 1;
      }
    };
  });
  async function inflict(): Promise<void> {
    do {
      await Promise.all(rounds.map((round) => round()));
    } while (count < FAULTS);
    workload.stop();
  }

  try {
    await workload.runUndisturbed();
    workload.start();
    await Promise.all([inflict(), workload.done]);
    const runs = workload.accepted;
    const totals = await inspect(store, runs, site.callLog);
    await vi.waitFor(async () => {
      expect(await store.broker.subjects({ stream: WORK_STREAM, subject: '>' })).toEqual([]);
      for (const bucket of [heartbeats, cancellations, takeovers])
        expect(await bucket(store, 'default').list()).toEqual([]);
    }, PATIENCE);
    const logged = replicas.flatMap((replica) => site.outputOf(replica).match(/(?<="code":")\w+/g) ?? []);
    const longestRunMs = Math.max(...runs.map(({ durationMs }) => durationMs));
    console.log({ seed: SEED, faults: count, made, runs: tally(runs.map(({ kind }) => kind)), longestRunMs });
    console.log({ ...totals, logged: tally(logged) });
    expect(logged).not.toContain('INTERNAL');
    // Otherwise the faults met nothing, and the checks above prove nothing.
    expect(totals.retries + totals.abandoned).toBeGreaterThan(0);
    expect(totals.claims).toBeGreaterThan(runs.length);
  } catch (error) {
    workload.stop();
    say(`failed with FAULT_SEED=${SEED}; what each process printed is in ${await keepLogs(site, workload)}`);
    throw error;
  }
});

/** Shuffles the kinds again whenever all have been dealt. Each fault has a random source of its own. */
function* dealEndlessly(kinds: Lane['kinds'], seed: string) {
  const shuffle = createRandom(seed);
  for (let dealt = 0; ; ) {
    const order = Object.keys(kinds).map((kind) => ({ kind, place: shuffle() }));
    for (const { kind } of order.sort((a, b) => a.place - b.place)) {
      const random = createRandom(`${seed}/${dealt++}`);
      const pick = (items) => items[Math.floor(random() * items.length)];
      yield { kind, draw: { pick, wait: (maxMs: number) => sleep(random() * maxMs) } };
    }
  }
}

function tally(names: string[]): Record<string, number> {
  const counts = {};
  for (const name of names) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}

/** With the events of the runs, unless NATS is what has failed. */
async function keepLogs(site: Site, { accepted }: Workload): Promise<string> {
  const directory = mkdtempSync(join(tmpdir(), 'evalmesh-faults-'));
  for (const group of ['nodes', 'replicas', 'services'])
    for (const [at, member] of site[group].entries())
      writeFileSync(join(directory, `${group}-${at}.log`), site.outputOf(member));
  const store = site.store.withPatience({ outageMs: 20_000 });
  try {
    for (const { runId } of accepted)
      for await (const events of store.run('default', runId).events())
        appendFileSync(
          join(directory, `${runId}.jsonl`),
          events.map((event) => `${JSON.stringify(event)}\n`).join(''),
        );
  } catch {}
  return directory;
}
