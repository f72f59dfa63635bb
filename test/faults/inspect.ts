// Holds every run's journal against the calls that the services saw, and against an undisturbed run.
import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { StoredRun } from '../../orchestrator/platform/runs/documents.js';
import { verifyRun } from '../../orchestrator/store/verify.js';
import { type Accepted, TIGHT_BUDGET } from './workload.js';

/** Returns what happened to the runs, in numbers. */
export async function inspect(store, runs: Accepted[], callLog: string) {
  // A key is `runId/plan/coordinate/callId/attempt`.
  const received = new Map(runs.map(({ runId }) => [runId, new Map<string, number>()]));
  for (const line of readFileSync(callLog, 'utf8').trim().split('\n')) {
    const [runId, , ...rest] = line.split('/');
    const key = rest.join('/');
    received.get(runId).set(key, (received.get(runId).get(key) ?? 0) + 1);
  }
  const totals = { claims: 0, releases: 0, calls: 0, reused: 0, retries: 0, abandoned: 0, repeated: 0 };
  const found = new Map();
  const truth = new Map();
  const read = async (runId) => {
    if (!found.has(runId)) found.set(runId, await readRun(store, runId, received.get(runId), totals));
    return found.get(runId);
  };
  for (const kind of ['plain', 'racing'])
    for (const [trial, score] of (await read(`undisturbed-${kind}`)).scores) truth.set(trial, score);
  expect((await read('undisturbed-plain')).result.verdict).toBe('PROGRESS');
  expect((await read('undisturbed-racing')).result).toMatchObject({ verdict: 'WINNER', winner: 'new' });

  for (const { runId, kind, sourceId, status } of runs) {
    const { runStatus, scores, result, coverage, made, reused, executed } = await read(runId);
    const ending = kind === 'exhausted' ? 'budget-exhausted' : 'completed';
    expect([status, runStatus], runId).toEqual([ending, ending]);
    for (const [trial, score] of scores)
      if (truth.has(trial) && (kind !== 'exhausted' || score[0].observationStatus === 'observed'))
        expect(score, `${runId} ${trial}`).toEqual(truth.get(trial));
    // Lost calls are paid for out of the budget, so how far it reaches depends on the faults.
    if (kind === 'exhausted') {
      expect(executed, `${runId}: calls within the budget`).toBeLessThanOrEqual(TIGHT_BUDGET);
      expect(result.verdict, runId).toBeUndefined();
      continue;
    }
    const undisturbed = await read(`undisturbed-${kind === 'reusing' ? 'plain' : kind}`);
    expect(result, runId).toEqual(undisturbed.result);
    // A race may have called a few trials past the one that decided it.
    if (kind !== 'racing')
      expect([scores, coverage], runId).toEqual([undisturbed.scores, undisturbed.coverage]);
    if (!sourceId) continue;
    const source = await read(sourceId);
    expect(
      [...made].filter((call) => source.made.has(call)),
      `${runId}: calls that ${sourceId} had recorded`,
    ).toEqual([]);
    expect(reused, `${runId}: outputs that it took`).toBe(source.scores.size);
  }
  return totals;
}

async function readRun(store, runId: string, received: Map<string, number>, totals) {
  const ref = { tenant: 'default', runId };
  const { verified, fault, runStatus } = await verifyRun(store, ref);
  expect({ verified, fault }, runId).toEqual({ verified: true });

  const attempts = new Map<string, string[]>();
  const succeeded = new Set<string>();
  const made = new Set<string>();
  const scores = new Map<string, unknown>();
  let reused = 0;
  for await (const { events, records } of store.run(ref.tenant, runId).history()) {
    for (const { eventKind, data } of events) {
      if (eventKind === 'run.claimed') totals.claims++;
      if (eventKind === 'run.released') totals.releases++;
      if (eventKind === 'execution.record.reused') reused++;
      if (data.retryDelayMs !== undefined) totals.retries++;
      if (!data.callId) continue;
      const [call, step] = [`${data.coordinate}/${data.callId}`, eventKind.split('.').at(-1)];
      expect(succeeded.has(call), `${runId} ${call}: touched after its result was recorded`).toBe(false);
      if (data.attemptStatus === 'completed') succeeded.add(call);
      if (step === 'started') made.add(`${data.variantId}/${data.sampleId}/${data.callId}`);
      const key = `${call}/${data.attemptNumber}`;
      attempts.set(key, [...(attempts.get(key) ?? []), step]);
    }
    for (const { recordKind, variantId, sampleId, observations } of records.map(({ text }) =>
      JSON.parse(text),
    )) {
      if (recordKind !== 'score') continue;
      const trial = `${variantId}/${sampleId}`;
      expect(scores.has(trial), `${runId} ${trial}: scored twice`).toBe(false);
      scores.set(trial, observations);
    }
  }

  let executed = 0;
  for (const [key, steps] of attempts)
    expect(steps.join(' '), `${runId} ${key}`).toMatch(
      /^(started abandoned )*started (completed|abandoned)$/,
    );
  for (const [key, times] of received) {
    const count = (wanted: string) => attempts.get(key)?.filter((step) => step === wanted).length ?? 0;
    expect(times, `${runId} ${key}: journalled each time before it went out`).toBeLessThanOrEqual(
      count('started'),
    );
    if (key.includes('/execute/')) executed += times;
    totals.calls += times;
    totals.abandoned += count('abandoned');
    totals.repeated += times - 1;
  }
  const seen = new Set([...received.keys()].map((key) => key.slice(0, key.lastIndexOf('/'))));
  expect(
    [...succeeded].filter((call) => !seen.has(call)),
    `${runId}: results without a call`,
  ).toEqual([]);
  totals.reused += reused;

  const { analyses, decision, bundles } = await (await StoredRun.open(store, ref)).requireReport();
  const result = { analyses, verdict: decision?.verdict, winner: decision?.winner };
  const coverage = [bundles.execution, bundles.evaluation].map(
    ({ coverage: { reused: _, ...counts } }) => counts,
  );
  return { runStatus, scores, result, coverage, made, reused, executed };
}
