// Makes the stored runs of the current format, which test/stored.test.ts must be able to read for ever after.
// Usage: tsx scripts/store-run.ts test/stored/v2
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createClient } from '@connectrpc/connect';
import { evaluate, openResultStore, saveEvaluationResult } from '../orchestrator/apps/library/core.entry.js';
import { openLocalApi } from '../orchestrator/apps/server/local.js';
import { openStore } from '../orchestrator/store/store.js';
import { RunService } from '../proto/gen/evalmesh/v1/run_service_pb.js';
import { serve } from '../services/sdk/sdk.entry.js';
import { adder, contract, declaration, dumpStore, length } from './stored-example.js';

const directory = process.argv[2];
if (!directory) throw new Error('name the directory to write, such as test/stored/v2');

const dataDir = mkdtempSync(join(tmpdir(), 'evalmesh-stored-'));
const services = await serve([adder, length], { port: 0, quiet: true });
const store = await openStore({ dataDir });
const api = await openLocalApi(store, [services.url]);
try {
  const runs = createClient(RunService, api.transport);
  const contractJson = JSON.stringify(contract);
  for (const request of [
    { runId: 'stored' },
    { runId: 'reused', reuse: { runId: 'stored', fresh: ['new'] } },
  ]) {
    await runs.submitRun({ ...request, contractJson });
    for await (const _ of runs.watchRun({ runId: request.runId }));
  }
  const library = await openResultStore({ dataDir });
  const result = await evaluate(declaration, { runId: 'saved' });
  const reference = await saveEvaluationResult({ result, store: library.store }).finally(library.close);
  await dumpStore(store, directory, ['saved']);
  writeFileSync(join(directory, 'notes.json'), `${JSON.stringify({ references: { saved: reference } })}\n`);
} finally {
  await Promise.all([api.close(), services.close()]);
  rmSync(dataDir, { recursive: true, force: true });
}
