// Draws a contract, edits to it, and mishaps along the way. `REUSE_CASES=2000` makes it thorough.
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { defineEvaluator, defineExecutor, defineJudge } from '../services/sdk/sdk.entry.js';
import { localApi, served } from './support/runs.js';

const CASES = Number(process.env.REUSE_CASES ?? 25);

// The services, as plain functions.
const answerOf = (skill, input, trial) => ((input * 7 + trial * 3) % 10 < skill ? 'yes' : 'no');
const gradeOf = (model, input, output) => 1 + ((model.length + input + output.length) % 5);

const row = fc.record({ input: fc.nat(9), gold: fc.constantFrom('yes', 'no') });
const place = fc.nat(99);
const at = (list, position) => position % list.length;
const edits = fc.oneof(
  fc.tuple(row, place).map(([added, p]) => (s) => ({
    rows: s.rows.toSpliced(at(s.rows, p), 0, { ...added, id: `r${s.nextId}` }),
    nextId: s.nextId + 1,
  })),
  fc.tuple(row, place, fc.constantFrom('input', 'gold')).map(([changed, p, field]) => ({ rows }) => ({
    rows: rows.with(at(rows, p), { ...rows[at(rows, p)], [field]: changed[field] }),
  })),
  place.map((p) => ({ rows }) => ({ rows: rows.length > 2 ? rows.toSpliced(at(rows, p), 1) : rows })),
  fc.constant(({ rows }) => ({ rows: rows.toReversed() })),
  fc.nat(10).map((skill) => ({ variants }) => ({
    variants: [...variants, { id: `v${variants.length}`, skill }],
  })),
  fc.tuple(fc.nat(10), place).map(([skill, p]) => ({ variants }) => ({
    variants: variants.with(at(variants, p), { ...variants[at(variants, p)], skill }),
  })),
  fc.constant(({ variants }) => ({ variants: variants.toReversed() })),
  fc.integer({ min: 1, max: 3 }).map((trials) => () => ({ trials })),
  fc.constant(({ models }) => ({ models: ['m'.repeat(models.length + 1), ...models] })),
  fc.constant(({ hasEvaluator }) => ({ hasEvaluator: !hasEvaluator })),
  fc.constant(({ timeoutMs }) => ({ timeoutMs: timeoutMs * 2 })),
);
const mishaps = fc.record({
  kind: fc.constantFrom('none', 'failures', 'budget', 'cancel', 'kill', 'kill and resume'),
  after: fc.integer({ min: 1, max: 12 }),
});
const stories = fc.record({
  rows: fc.array(row, { minLength: 2, maxLength: 6 }),
  hasIds: fc.boolean(),
  isSeeded: fc.boolean(),
  variantCount: fc.integer({ min: 1, max: 2 }),
  models: fc.constantFrom([], ['m']),
  steps: fc.array(
    fc.record({ edits: fc.array(edits, { maxLength: 3 }), mishap: mishaps, forgets: fc.boolean() }),
    {
      minLength: 2,
      maxLength: 4,
    },
  ),
});

function contractOf({ rows, hasIds, isSeeded, variants, trials, models, hasEvaluator, timeoutMs }, budget) {
  const service = (registryId, config) => ({ registryId, version: '1', config });
  const samples = rows.map(({ id, input, gold }, index) => ({
    ...(hasIds ? { sampleId: id } : { sampleId: String(index + 1), numbered: true }),
    input,
    expected: gold,
  }));
  const judged = {
    evaluatorKind: 'rubric-judge',
    evaluatorId: 'panel',
    inputPointer: '',
    rubrics: [{ metricId: 'grade', criterionId: 'c', prompt: '', rubric: 'Good?' }],
    judges: models.map((model) => ({ memberId: model, model, judge: service('judge:j') })),
  };
  const custom = { evaluatorKind: 'custom', evaluatorId: 'own', implementation: service('evaluator:e') };
  return {
    schemaVersion: 'evalmesh.contract/v1',
    contractId: 'story',
    version: '1',
    dataset: { datasetId: 'd', version: '1', samples },
    variants: variants.map(({ id, skill }) => ({
      variantId: id,
      executor: service('executor:x', { skill }),
    })),
    evaluators: [
      hasEvaluator && custom,
      { evaluatorKind: 'exact-match' },
      models.length > 0 && judged,
    ].filter(Boolean),
    experiment: {
      trials,
      sampling: {
        samplingKind: variants.length > 1 ? 'paired' : 'solo',
        seedCoupling: isSeeded ? undefined : 'uncontrolled',
      },
    },
    policy: { execution: { timeoutMs, maxConcurrency: 3 }, budget },
  };
}

/** From scratch: each trial's scores, and the content of each call by its place in the run. */
function calculate({ rows, hasIds, variants, trials, models, hasEvaluator }) {
  const [calls, sums] = [new Map(), new Map()];
  for (const [index, { id, input, gold }] of rows.entries()) {
    const twins = rows.slice(0, index).filter((other) => other.input === input).length;
    for (let trial = 0; trial < trials; trial++) {
      for (const [position, { id: variantId, skill }] of variants.entries()) {
        const coordinate = (index * trials + trial) * variants.length + position;
        const call = (callId, ...content) =>
          calls.set(
            `${coordinate}/${callId}`,
            [callId, variantId, hasIds ? id : `${input}#${twins}`, trial, ...content].join(),
          );
        const score = (metricId, value) => {
          const key = `${metricId}:${variantId}`;
          sums.set(key, (sums.get(key) ?? 0) + value / trials / rows.length);
        };
        const output = answerOf(skill, input, trial);
        call('execute', skill, input);
        score('correct', Number(output === gold));
        for (const model of models) {
          call(`panel/${model}/0`, input, output);
          score('grade', gradeOf(model, input, output) / models.length);
        }
        if (!hasEvaluator) continue;
        call('own', output, gold);
        score('length', output.length + gold.length);
      }
    }
  }
  const [control, ...treatments] = variants.map(({ id }) => id);
  for (const metricId of new Set([...sums.keys()].map((key) => key.split(':')[0])))
    for (const id of treatments)
      sums.set(
        `${metricId}:${id}-vs-${control}`,
        sums.get(`${metricId}:${id}`) - sums.get(`${metricId}:${control}`),
      );
  return { calls, estimates: sums };
}

test(
  'after any edits and mishaps, the numbers are those of a run from scratch, and only new calls were made',
  async () => {
    /** Hears of each call, and may return a failure for it. */
    let onCall = (_place) => undefined;
    const common = { version: '1', capabilities: { maxInFlight: 64, determinism: 'deterministic' } };
    const answering = (answer) => async (call) => (await onCall(call.idempotencyKey)) ?? answer(call);
    const services = [
      defineExecutor({
        ...common,
        registryId: 'executor:x',
        execute: answering(({ config, input, trialIndex }) => ({
          output: answerOf(config.skill, input, trialIndex),
        })),
      }),
      defineJudge({
        ...common,
        registryId: 'judge:j',
        invoke: answering(({ model, prompt }) => {
          const { input, output } = JSON.parse(prompt);
          const scores = [{ metricId: 'grade', score: gradeOf(model, Number(input), output), reason: 'So.' }];
          return { output: JSON.stringify({ scores }) };
        }),
      }),
      defineEvaluator({
        ...common,
        registryId: 'evaluator:e',
        metrics: [
          {
            metricId: 'length',
            valueType: 'numeric',
            direction: 'lower-is-better',
            scale: { min: 0, max: 6 },
          },
        ],
        evaluate: answering(({ bindings: { output, expected } }) => ({
          results: [{ metricId: 'length', value: output.length + expected.length }],
        })),
      }),
    ];
    const api = await localApi(
      await Promise.all(services.map(async (service) => (await served(service)).url)),
    );
    const { store, active } = api.orchestrator;
    let runCount = 0;
    const seen = { calls: 0, reused: 0, lost: 0 };

    /** Runs until the run ends or is killed. Returns the calls that went out, and those that have a good record. */
    async function attempt(state, runId, sources, { kind, after } = {}) {
      const { calls } = calculate(state);
      const made = [];
      onCall = async (idempotencyKey) => {
        const [own, , ...place] = idempotencyKey.split('/');
        if (own !== runId) return undefined;
        const count = made.push(calls.get(place.slice(0, -1).join('/')));
        if (kind === 'failures' && count % after === 0) return { failure: { code: 'transport-error' } };
        const activity = count === after && [...active.values()][0];
        if (activity && kind?.startsWith('kill')) activity.handOver('now');
        if (activity && kind === 'cancel') activity.abort.abort();
      };
      const [first, ...moreRunIds] = sources;
      const budget = kind === 'budget' ? { run: { maxInvocations: after } } : undefined;
      // A run is taken up a moment after it has been submitted.
      const taken = vi.spyOn(active, 'set').mockClear();
      const isOver = (await store.run('default', runId).last())?.receipt;
      await api.submit(contractOf(state, budget), {
        runId,
        reuse: first && { runId: first, moreRunIds, depth: 'failed-calls' },
      });
      if (!isOver)
        await (await vi.waitUntil(() => taken.mock.lastCall, { interval: 1, timeout: 30_000 }))[1].done;
      const recorded = new Set();
      for await (const events of store.run('default', runId).events())
        for (const { data } of events)
          if (data.attemptStatus === 'completed')
            recorded.add(calls.get(`${data.coordinate}/${data.callId}`));
      return { made, recorded };
    }

    async function follow({ rows, variantCount, steps, ...rest }) {
      let state = {
        ...rest,
        rows: rows.map((each, index) => ({ ...each, id: `r${index}` })),
        nextId: rows.length,
        variants: [3, 8].slice(0, variantCount).map((skill, index) => ({ id: `v${index}`, skill })),
        trials: 1,
        hasEvaluator: false,
        timeoutMs: 60_000,
      };
      let [sources, known] = [[], new Set()];
      for (const { edits: changes, mishap, forgets } of steps) {
        for (const edit of changes) state = { ...state, ...edit(state) };
        const { calls, estimates } = calculate(state);
        const lacking = () => [...calls.values()].filter((call) => !known.has(call)).sort();
        let runId = `run-${runCount++}`;
        if (mishap.kind !== 'none') {
          const { made, recorded } = await attempt(state, runId, sources, mishap);
          expect(lacking()).toEqual(expect.arrayContaining(made));
          expect(new Set(made).size).toBe(made.length);
          if (mishap.kind === 'budget') expect(recorded.size).toBe(made.length);
          if (mishap.kind !== 'failures') seen.lost += made.length - recorded.size;
          known = new Set([...known, ...recorded]);
          if (mishap.kind !== 'kill and resume')
            [sources, runId] = [[...sources, runId], `run-${runCount++}`];
        }
        const { made } = await attempt(state, runId, sources);
        expect(made.sort()).toEqual(lacking());
        const { report } = await api.finish(runId);
        expect(report.status).toMatchObject({ runStatus: 'completed', evidenceStatus: 'complete' });
        expect(Object.keys(report.analyses).sort()).toEqual([...estimates.keys()].sort());
        for (const [analysisId, estimate] of estimates)
          expect(report.analyses[analysisId].estimate).toBeCloseTo(estimate, 9);
        seen.calls += calls.size;
        seen.reused += calls.size - made.length;
        // The latest run alone holds exactly its own calls.
        sources = forgets ? [runId] : [...sources, runId];
        known = new Set([...(forgets ? [] : known), ...calls.values()]);
      }
    }

    await fc.assert(fc.asyncProperty(stories, follow), { seed: 14, numRuns: CASES, endOnFailure: true });
    console.log({ cases: CASES, runs: runCount, ...seen });
    expect(Math.min(seen.reused, seen.lost, seen.calls - seen.reused)).toBeGreaterThan(0);
  },
  Math.max(90_000, CASES * 3000),
);
