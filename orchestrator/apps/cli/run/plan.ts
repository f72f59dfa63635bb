import { note, printJson } from '../terminal.js';
import { formatPlan } from './format-plan.js';
import { type ContractOptions, sendContract } from './request.js';
import { withSession } from './session.js';

export async function plan(file: string, options: ContractOptions): Promise<void> {
  const { planDigest, planJson, reuse, notices, calls, ignoredColumns } = await withSession(
    options,
    (session) => sendContract(file, options, session, (runs, request) => runs.planRun(request)),
  );
  for (const notice of notices) note(notice);
  const sealed = JSON.parse(planJson);
  if (options.json)
    return printJson({
      planDigest,
      reuse: reuse && { runId: reuse.runId, depth: reuse.depth },
      ignoredColumns,
      calls: calls.map(({ variantId, reused, made, costUsd }) => ({ variantId, reused, made, costUsd })),
      plan: sealed,
    });
  console.log(formatPlan(sealed, planDigest, ignoredColumns, calls));
}
