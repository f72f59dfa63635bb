// Has a built copy of release 0.1.0 leave behind what was stored in ways that format 2 no longer has.
// Usage: tsx scripts/store-history.ts RELEASE_DIRECTORY test/stored/v1-history
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execaNode } from 'execa';
import type * as Library from '../orchestrator/apps/library/core.entry.js';
import { must } from '../orchestrator/core/plan/checks.js';
import { openStore } from '../orchestrator/store/store.js';
import { serve } from '../services/sdk/sdk.entry.js';
import { adder, contract, declaration, dumpStore, length } from './stored-example.js';

const [release, directory] = process.argv.slice(2);
if (!release || !directory) throw new Error('name the release, and the directory to write');

const cwd = mkdtempSync(join(tmpdir(), 'evalmesh-stored-'));
const dataDir = join(cwd, '.evalmesh');
const store = await openStore({ dataDir });

let hangsFrom = Infinity;
const execute: typeof adder.execute = (call) =>
  Number(call.input) >= hangsFrom ? new Promise(() => {}) : must(adder.execute)(call);
const services = await serve([{ ...adder, execute }, length], { port: 0, quiet: true, drainMs: 0 });
const answers = ['0', '<think>1 + 1</think>2', '4'];
const model = createServer((_, response) => {
  const choices = [{ finish_reason: 'stop', message: { content: answers.shift() } }];
  response.end(JSON.stringify({ choices }));
});
await once(model.listen(0, '127.0.0.1'), 'listening');
const baseUrl = `http://127.0.0.1:${(model.address() as AddressInfo).port}`;

const evalmesh = (...words: string[]) =>
  execaNode(resolve(release, 'dist/evalmesh.js'), words, { cwd, reject: false, stderr: 'inherit' });
function run(runId: string, changes: object, ...flags: string[]) {
  writeFileSync(join(cwd, 'contract.json'), JSON.stringify({ ...contract, ...changes }));
  return evalmesh('run', 'contract.json', '--run-id', runId, '--service', services.url, ...flags);
}
const firstSamples = (count: number) => ({
  ...contract.dataset,
  samples: contract.dataset.samples.slice(0, count),
});

try {
  await run('executed', { evaluators: contract.evaluators.slice(0, 1) });
  await run('rescored', {}, '--from', 'executed');
  await run('redecided', { decision: { ...contract.decision, threshold: 0.1 } }, '--from', 'rescored');
  await run('erased', { dataset: firstSamples(4) });
  await evalmesh('erase', 'erased');

  writeFileSync(
    join(cwd, 'services.json'),
    JSON.stringify({ services: [{ service: 'openai', api: 'chat', baseUrl }] }),
  );
  const variants = [
    { variantId: 'model', executor: { registryId: 'executor:openai', version: '1', config: { model: 'm' } } },
  ];
  await run(
    'model',
    { dataset: firstSamples(3), variants, decision: undefined },
    '--services',
    'services.json',
  );

  hangsFrom = 3;
  const killed = run('killed', { dataset: firstSamples(5) });
  for (let scored = 0; scored < 6; await sleep(200)) {
    scored = 0;
    for await (const events of store.run('default', 'killed').events())
      scored += events.filter(({ eventKind }) => eventKind === 'evaluation.record.completed').length;
  }
  killed.kill('SIGKILL');
  await killed;

  const old: typeof Library = await import(resolve(release, 'dist/core.js'));
  const library = await old.openResultStore({ dataDir });
  const saved = await old.evaluate(declaration, { runId: 'saved' });
  const resaved = await old.redecide(declaration, saved, { runId: 'resaved' });
  const references = {
    saved: await old.saveEvaluationResult({ result: saved, store: library.store }),
    resaved: await old.saveEvaluationResult({ result: resaved, store: library.store }),
  };
  await library.close();
  await dumpStore(store, directory, ['receipts']);
  writeFileSync(join(directory, 'notes.json'), `${JSON.stringify({ baseUrl, references })}\n`);
} finally {
  model.close();
  await Promise.all([store.close(), services.close()]);
  rmSync(cwd, { recursive: true, force: true });
}
