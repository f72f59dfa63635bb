import { expect } from 'vitest';
import { StoredRun } from '../../orchestrator/platform/runs/documents.js';
import { verifyRun } from '../../orchestrator/store/verify.js';
import { SAMPLES } from './workload.js';

/** Holds one run's journal against the calls that the services saw, and returns its scores and its counts. */
export async function inspect(store, runId: string, received: Map<string, number>) {
  const ref = { tenant: 'default', runId };
  expect(await verifyRun(store, ref), runId).toMatchObject({ verified: true, runStatus: 'completed' });

  const attempts = new Map<string, string[]>();
  const scores = [];
  const counts = { claims: 0, releases: 0, retries: 0, calls: 0, abandoned: 0, repeated: 0 };
  for await (const { events, records } of store.run(ref.tenant, runId).history()) {
    for (const { eventKind, data } of events) {
      if (eventKind === 'run.claimed') counts.claims++;
      if (eventKind === 'run.released') counts.releases++;
      if (data.retryDelayMs !== undefined) counts.retries++;
      if (!data.callId) continue;
      const key = `${data.coordinate}/${data.callId}/${data.attemptNumber}`;
      attempts.set(key, [...(attempts.get(key) ?? []), eventKind.split('.').at(-1)]);
    }
    const scored = records
      .map(({ text }) => JSON.parse(text))
      .filter(({ recordKind }) => recordKind === 'score');
    scores.push(...scored.map(({ coordinate, observations }) => ({ coordinate, observations })));
  }
  scores.sort((a, b) => a.coordinate - b.coordinate);
  expect(
    scores.map(({ coordinate }) => coordinate),
    `${runId}: each coordinate counts once`,
  ).toEqual(Array.from({ length: 2 * SAMPLES }, (_, coordinate) => coordinate));

  for (const [key, steps] of attempts)
    expect(steps.join(' '), `${runId} ${key}`).toMatch(/^(started abandoned )*started completed$/);
  for (const [key, times] of received) {
    const abandoned = attempts.get(key)?.filter((step) => step === 'abandoned').length;
    expect(abandoned, `${runId} ${key}: journalled before it went out`).toBeDefined();
    expect(times, `${runId} ${key}: repeated only without a result`).toBeLessThanOrEqual(abandoned + 1);
    counts.calls += times;
    counts.abandoned += abandoned;
    counts.repeated += times - 1;
  }
  expect(received.size, `${runId}: calls that the services saw`).toBeGreaterThanOrEqual(4 * SAMPLES);

  const { analyses, decision, bundles } = await (await StoredRun.open(store, ref)).report();
  const coverage = [bundles.execution.coverage, bundles.evaluation.coverage];
  return { outcome: { scores, analyses, verdict: decision.verdict, coverage }, counts };
}
