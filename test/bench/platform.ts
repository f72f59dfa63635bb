import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient, uploadFile } from '../../orchestrator/apps/client/client.entry.js';
import { quantile } from '../../orchestrator/core/statistics/quantile.js';
import { startNats } from '../support/nats.js';
import {
  CLI,
  contractOf,
  inputOf,
  peakMemoryMb,
  started,
  table,
  whole,
  withEcho,
  workload,
} from './harness.js';

/** Runs `body` with a client of a real `evalmesh serve`, and the means to start more replicas. */
export async function withPlatform(body) {
  const nats = await startNats();
  const replicas = [];
  const addReplica = async () => {
    replicas.push(
      await started(
        [CLI, 'serve', '--port', '0', '--nats', nats.url, '--keys-dir', nats.keysDir],
        /serving at (\S+)/,
      ),
    );
    return replicas.at(-1);
  };
  try {
    const { match, stdout, child } = await addReplica();
    const client = createClient({ url: match[1], apiKey: stdout.match(/API key: (\S+)/)[1] });
    const submit = async (contract) =>
      (await client.runs.submitRun({ contractJson: JSON.stringify(contract) })).run.runId;
    const finish = async (runId) => {
      let last = { status: '' };
      for await (const { run } of client.runs.watchRun({ runId })) last = run;
      if (last.status !== 'completed') throw new Error(`run ${runId} is ${last.status}`);
      return runId;
    };
    const register = (url) => client.registry.registerEndpoint({ endpoint: { url } });
    return await body({ ...client, submit, finish, register, addReplica, pid: child.pid });
  } finally {
    for (const { child } of replicas) child.kill('SIGKILL');
    await nats.stop();
  }
}

export async function secondsOf(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

const inline = (count, concurrency, contractId) => {
  const samples = Array.from({ length: count }, (_, index) => ({
    sampleId: `s${index}`,
    input: inputOf(index),
  }));
  return contractOf({ datasetId: contractId, samples }, concurrency, { contractId });
};

/** Calls one after another, 10 ms apart, while `goOn` holds. */
async function percentiles(call, goOn) {
  const times = [];
  for (; goOn(times.length); await sleep(10)) times.push(1000 * (await secondsOf(call)));
  times.sort((a, b) => a - b);
  return `median ${quantile(times, 0.5).toFixed(1)} ms, p99 ${quantile(times, 0.99).toFixed(1)} ms`;
}

const cpuSeconds = (pid) =>
  readFileSync(`/proc/${pid}/stat`, 'utf8')
    .split(' ')
    .slice(13, 15)
    .reduce((sum, ticks) => sum + ticks / 100, 0);

export async function server() {
  const row = table('A server', 'Case', 'Result');
  await withEcho('sdk', 1000, (slowUrl) =>
    withPlatform(async ({ runs, submit, register, pid }) => {
      await register(slowUrl);
      const countOf = async (status) => (await runs.listRuns({ status, pageSize: 500 })).runs.length;
      const stored = [];
      const seconds = await secondsOf(async () => {
        await Promise.all(
          Array.from({ length: 10 }, async () => {
            for (let count = 0; count < 1000; count++) stored.push(await submit(inline(1, 2, 'stored')));
          }),
        );
        while ((await countOf('queued')) + (await countOf('running'))) await sleep(500);
      });
      row('10,000 runs of two calls of 1 s, submitted and finished', `${whole(10_000 / seconds)} runs/s`);
      await sleep(10_000);
      const before = cpuSeconds(pid);
      await sleep(30_000);
      row('Idle, with those stored', `${((100 * (cpuSeconds(pid) - before)) / 30).toFixed(2)}% of a core`);

      const active = [];
      while (active.length < 200) active.push(await submit(inline(1000, 4, 'active')));
      while ((await countOf('running')) < 200) await sleep(500);
      const any = (runIds) => runIds[Math.floor(Math.random() * runIds.length)];
      const busy = 'with 200 runs active (800 calls/s)';
      row(
        `List, ${busy}`,
        await percentiles(
          () => runs.listRuns({}),
          (count) => count < 1000,
        ),
      );
      row(
        `Get, ${busy}`,
        await percentiles(
          () => runs.getRun({ runId: any(any([stored, active])) }),
          (count) => count < 1000,
        ),
      );
      row('Peak memory', `${whole(peakMemoryMb(pid))} MB`);
    }),
  );
}

export async function replicas() {
  const row = table('Large runs on a server', 'Case', 'Result');
  const directory = await workload(50_000);
  await withEcho('sdk', 0, (url) =>
    withPlatform(async ({ runs, submit, finish, register, addReplica }) => {
      await register(url);
      const contract = contractOf({ digest: await uploadFile(runs, join(directory, 'samples.jsonl')) }, 64);
      const fourRuns = () => Promise.all([1, 2, 3, 4].map(() => submit(contract).then(finish)));
      row(
        'Four runs of 50,000 calls at once, one replica',
        `${whole(200_000 / (await secondsOf(fourRuns)))} calls/s`,
      );

      const confidence = { method: 'percentile-bootstrap', resamples: 20_000 };
      const analyses = [
        { analysisKind: 'quality-interval', analysisId: 'b', variantId: 'new', metricId: 'pass', confidence },
      ];
      const [{ runId }] = (await runs.listRuns({})).runs;
      const { run } = await runs.submitRun({
        contractJson: JSON.stringify({ ...contract, version: '2', analyses }),
        reuse: { runId },
      });
      let isRunning = true;
      const finished = finish(run.runId).finally(() => {
        isRunning = false;
      });
      row(
        'Get, during a bootstrap of 20,000 resamples of 25,000 samples',
        await percentiles(
          () => runs.getRun({ runId }),
          () => isRunning,
        ),
      );
      await finished;

      await addReplica();
      row(
        'The four runs again, two replicas on the same cores',
        `${whole(200_000 / (await secondsOf(fourRuns)))} calls/s`,
      );
    }),
  );
}
