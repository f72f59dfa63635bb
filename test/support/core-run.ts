import { toContract } from '../../orchestrator/apps/library/declaration.js';
import { sealPlan } from '../../orchestrator/core/plan/seal.js';
import { openBaseline } from '../../orchestrator/core/reuse/open-baseline.js';
import { runPlan } from '../../orchestrator/core/run/run.js';
import { systemRuntime as runtime } from '../../orchestrator/platform/runtime/runtime.js';

/** Runs a declaration with no store, for its score table. `source` can be a later run's `baseline`. */
export async function runInCore(declaration, { partial = undefined, baseline = undefined } = {}) {
  const { contract, samples, resolve } = toContract(declaration);
  const [texts, batches] = [[], []];
  const shelf = { put: (text) => texts.push(text) - 1, get: (place) => texts[place] };
  const control = baseline && (await openBaseline(baseline, contract, shelf, runtime));
  const sealed = await sealPlan(contract, { samples, resolve, runtime, partial, baseline: control });
  const { plan } = sealed;
  const result = { plan, report: undefined, table: undefined };
  await runPlan(sealed, {
    runId: 'run',
    runtime,
    evidence: { append: (records) => void batches.push(records), read: () => batches },
    storeResult: async (report, table) => void Object.assign(result, { report, table }),
  });
  async function* records() {
    for (const batch of batches) yield { runId: 'run', records: batch };
  }
  return { ...result, source: { plan, report: result.report, records, withSamples: (use) => use(samples) } };
}
