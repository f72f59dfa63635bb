import { InputError, refuse } from '../../../../schemas/errors.js';
import type { Plan } from '../../../../schemas/plan.js';
import { fromApiError } from '../../client/errors.js';
import { api } from '../api.js';
import { contractPathOf, layOut } from './attachments.js';
import type { Draft, Options } from './draft.js';
import type { Mark } from './editor.js';

export type Sealed = Awaited<ReturnType<typeof seal>>;

/** Has the server read the draft and its files, and returns the plan with the request that would run it. */
export async function seal({ text, options, attachments }: Draft) {
  const asked = toRequest(options);
  const reply = await api.runsWithFiles.planRun({ ...asked, files: layOut(attachments, text) });
  const plan: Plan = JSON.parse(reply.planJson);
  // By the time of the dispatch, a selector such as @latest could mean another run than the plan's.
  const request = {
    contractJson: reply.contractJson,
    partial: asked.partial,
    reuse: asked.reuse && { ...asked.reuse, runId: reply.reuse?.runId, moreRunIds: reply.reuse?.moreRunIds },
    baseline: asked.baseline && { ...asked.baseline, runId: plan.baseline?.runId },
  };
  const suffix = crypto.getRandomValues(new BigUint64Array(1))[0]?.toString(36);
  const { planDigest, notices, calls, ignoredColumns } = reply;
  return {
    plan,
    planDigest,
    notices,
    calls,
    ignoredColumns,
    request,
    runId: `${plan.contractId.slice(0, 80)}-${suffix}`,
  };
}

const listOf = (text = '') => text.split(',').flatMap((item) => item.trim() || []);

function toRequest({ from, retryFailed, noBaseline, limit, cohorts, variants, ...options }: Options) {
  const [runId, ...moreRunIds] = listOf(from);
  const fresh = listOf(options.fresh);
  const baseline = noBaseline ? undefined : options.baseline?.trim() || undefined;
  if (!runId && (retryFailed || (fresh.length > 0 && !baseline)))
    refuse([], 'only a reused run has calls to make again; name one under "Reuse the calls of"');
  if (limit && !/^\s*[1-9]\d{0,8}\s*$/.test(limit))
    refuse([], 'the samples of a trial run are a whole number from 1; leave it empty to run them all');
  return {
    reuse: runId ? { runId, moreRunIds, fresh, depth: retryFailed ? 'failed-calls' : undefined } : undefined,
    partial: {
      limit: limit ? Number(limit) : undefined,
      cohortIds: listOf(cohorts),
      variantIds: listOf(variants),
    },
    baseline: baseline || noBaseline ? { runId: baseline, fresh: runId ? [] : fresh } : undefined,
  };
}

/** The lines of the contract that a refusal names. */
export function marksOf(error: unknown, sealed: Draft | undefined): Mark[] {
  const refusal = fromApiError(error);
  if (!sealed || !(refusal instanceof InputError)) return [];
  const path = contractPathOf(sealed.attachments, sealed.text);
  return refusal.issues.flatMap(({ file, line, message }) =>
    line && file === path ? { line, message } : [],
  );
}
