import { describe, expect, it } from 'vitest';
import { explainOutcome } from '../../views/outcome.js';
import { evaluate } from '../library/core.entry.js';
import { formatReport } from './format-report.js';

const samples = Array.from({ length: 200 }, (_, n) => ({ sampleId: `s${n}`, input: n, expected: true }));
const variant = (variantId, execute) => ({
  variantId,
  execution: { executor: { registryId: variantId, version: '1', execute } },
});
/** Right on `skill` samples in ten, and failing on those below `failBelow`. */
const skilled = (variantId, skill, failBelow = 0) =>
  variant(variantId, ({ input }) =>
    input < failBelow ? { failure: { code: 'timeout' } } : { output: input % 10 < skill },
  );
const run = (variants, rest = {}) =>
  evaluate({
    dataset: { datasetId: 'd', samples },
    variants,
    evaluators: [{ evaluatorKind: 'exact-match' }],
    ...rest,
  });
const deciding = (rest = {}) => ({
  decision: { decisionKind: 'analysis', analysisId: 'correct:new-vs-old', ...rest },
});

const members = ['a', 'b'].map((id) => ({ analysisId: id, treatmentVariantId: id, metricId: 'correct' }));
const family = (minimumEffect) => ({
  analyses: [{ analysisKind: 'comparison-family', analysisId: 'all', members }],
  decision: {
    decisionKind: 'comparison-family',
    analysisId: 'all',
    criteria: members.map(({ analysisId }) => ({ analysisId, minimumEffect })),
  },
});
const earlyOnly = {
  dataset: {
    datasetId: 'd',
    analysisCohorts: [{ cohortId: 'early', cohortSetId: 'time', cohortSetKind: 'cohort' }],
    samples: samples.map((sample, n) =>
      n < 100 ? { ...sample, analysis: { memberships: [{ cohortId: 'early' }] } } : sample,
    ),
  },
  analyses: [
    {
      analysisKind: 'comparison-interval',
      ...members[0],
      treatmentVariantId: 'new',
      cohortFilter: { includeCohortIds: ['early'] },
    },
  ],
  ...deciding({ analysisId: 'a' }),
};
const errors = {
  evaluatorKind: 'custom',
  evaluatorId: 'e',
  implementation: {
    registryId: 'e',
    version: '1',
    metrics: [{ metricId: 'wrong', valueType: 'boolean', direction: 'lower-is-better' }],
    evaluate: ({ bindings }) => ({ results: [{ metricId: 'wrong', value: !bindings.output }] }),
  },
};

describe('the verdict in words', () => {
  const old = skilled('old', 5);
  const three = [old, skilled('a', 8), skilled('b', 2)];
  it.each([
    [
      'blocked',
      /^REGRESSION new is worse than old on correct: -30.0 points \(95% interval -\S+ to -\S+\)\.$/,
      [old, skilled('new', 2)],
      deciding(),
    ],
    [
      'passed',
      /^PROGRESS new is better than old on wrong: -30.0 points .*lower is better/,
      [old, skilled('new', 8)],
      { evaluators: [errors], ...deciding({ analysisId: 'wrong:new-vs-old' }) },
    ],
    [
      'passed',
      /^NOISE new is the same as old on correct, to within 5.0 points/,
      [old, skilled('new', 5)],
      deciding({ equivalence: 0.05 }),
    ],
    [
      'passed',
      /^PROGRESS new is less than 5.0 points worse than old on correct/,
      [old, skilled('new', 5)],
      deciding({ threshold: -0.05 }),
    ],
    [
      'blocked',
      /^REGRESSION new is less than 50.0 points better than old/,
      [old, skilled('new', 8)],
      deciding({ threshold: 0.5 }),
    ],
    [
      'undecided',
      /^NO VERDICT The data cannot yet tell.*give the decision a margin/,
      [old, skilled('new', 5)],
      deciding(),
    ],
    [
      'undecided',
      /^NO VERDICT Too many scores are missing.*at its worst and at its best/,
      [old, skilled('new', 8, 100)],
      deciding(),
    ],
    [
      'undecided',
      /^NO VERDICT It is withheld, because .*nothing was scored/,
      [old, skilled('new', 8, 200)],
      deciding(),
    ],
    [
      'undecided',
      /^NO VERDICT The budget ran out/,
      [old, skilled('new', 8)],
      { ...deciding(), policy: { budget: { run: { maxInvocations: 10 } } } },
    ],
    [
      'passed',
      /^PROGRESS .* It stopped early, after \d+ of 200 samples/,
      [old, skilled('new', 10)],
      deciding({ stopping: 'sequential' }),
    ],
    [
      'passed',
      /^PROGRESS old is better than the threshold of 25.0% on correct: 50.0%/,
      [old],
      deciding({ analysisId: 'correct:old', threshold: 0.25 }),
    ],
    [
      'blocked',
      /^BLOCK b against old on correct must be at least 0.0 points, and is not: -30.0 points \([^)]*\)\.$/,
      three,
      family(0),
    ],
    [
      'undecided',
      /^NO VERDICT The data cannot yet tell[^)]*\)\. No output passed correct\. Check one/,
      [skilled('old', 0), skilled('new', 0)],
      deciding(),
    ],
    ['passed', /^COMPLETED .* No output passed correct/, [skilled('old', 0)], {}],
    ['passed', /^PROGRESS [^)]*\)\.$/, [skilled('old', 0), skilled('new', 5)], deciding()],
    ['passed', /^RELEASE All 2 release criteria are met/, three, family(-0.9)],
    ['passed', /^COMPLETED The contract asks for no decision/, [old], {}],
    ['failed', /^INCOMPLETE .*1 call failed/, [skilled('old', 5, 1)], {}],
    [
      'passed',
      /^COMPLETED .*Every output got the worst score on recall/,
      [old],
      {
        dataset: { datasetId: 'd', samples: [{ sampleId: 's', input: 1, expected: ['a'] }] },
        evaluators: [
          {
            evaluatorKind: 'retrieval',
            evaluatorId: 'r',
            cutoff: 1,
            ranking: { source: 'output', pointer: '/n' },
            relevantDocumentIdsPointer: '',
            metricIds: {
              recallAtK: 'recall',
              precisionAtK: 'precision',
              reciprocalRankAtK: 'rr',
              ndcgAtK: 'ndcg',
            },
          },
        ],
      },
    ],
    [
      'passed',
      /^COMPLETED .*No output passed correct/,
      [old],
      { evaluators: [{ evaluatorKind: 'exact-match', actualPointer: '/n' }] },
    ],
    [
      'failed',
      /^RUN FAILED .*answered without any/,
      [old],
      { evaluators: [{ evaluatorKind: 'criteria', assertions: [{ type: 'cost_max', value: 1 }] }] },
    ],
    [
      'undecided',
      /^NO VERDICT The budget ran out .* With every missing score at its worst/,
      [old, skilled('new', 8)],
      { ...deciding(), policy: { budget: { run: { maxInvocations: 40 } } } },
    ],
    ['passed', /^PROGRESS new is better than old on correct in early: /, [old, skilled('new', 8)], earlyOnly],
    ['failed', /^RUN FAILED/, [skilled('old', 5, 1)], { policy: { failure: { failureMode: 'fail-fast' } } }],
  ])('is %s, and reads %s', async (kind, words, variants, rest) => {
    const { plan, report } = await run(variants, rest);
    const outcome = explainOutcome(plan, report);
    expect([outcome.label, ...outcome.sentences].join(' ')).toMatch(words);
    expect(outcome.kind).toBe(kind);
  });
});

describe('the result table', () => {
  it('keeps failures apart from low scores, and unreported cost apart from none', async () => {
    const usage = { providerCost: { amount: 0.5, currency: 'USD' } };
    const priced = variant('old', ({ input }) => ({
      output: input < 50,
      usage: input < 4 ? usage : undefined,
    }));
    const { plan, report } = await run([priced, skilled('new', 8, 10)], deciding());
    const table = formatReport(plan, report).replace(/ +/g, ' ');
    expect(table).toMatch(
      /correct old 25.0% \S+ to \S+ 200 200 0\n new 80.0% \S+ to \S+ \(69.8% to 86.2% with the missing scores\) 200 190 10\n> new vs old/,
    );
    expect(table).toContain('at least 2.00 USD');
    expect(table).toContain('10 new call failed: no answer within the time limit (timeout) s0');
  });

  it("lets no user's text control the terminal or forge a line", async () => {
    const { plan, report } = await run([skilled('a\x1b[2J\x9b\u202e\nPROGRESS', 5, 1)]);
    const table = formatReport(plan, report);
    expect(table).toContain('a\\u001b[2J\\u009b\\u202e\\u000aPROGRESS');
    expect(table).not.toMatch(/^PROGRESS|[\x9b\u202e]/m);
    expect(table).not.toContain('\x1b[2J');
  });
});
