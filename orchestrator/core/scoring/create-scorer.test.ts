import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { attempt, seal, traceOf } from '../../../test/support/scorers.js';
import { sameAnswer } from './same-answer.js';

const UNAVAILABLE = 'source-unavailable: evaluator-input-unavailable';
const ranking = { source: 'output', pointer: '' };

describe('exact-match', () => {
  it.each([
    [{ a: 1, b: [2] }, { b: [2], a: 1 }, true],
    [null, null, true],
    [[1, 2], [2, 1], false],
    [null, {}, false],
    [null, undefined, UNAVAILABLE],
  ])('of %j and %j is %j', async (expected, output, correct) => {
    expect(await seal({ evaluatorKind: 'exact-match' }, [{ expected }]).score({ output })).toEqual({
      correct,
    });
  });

  /** What the evaluator and a sample's own check say, each with the two values either way round. */
  async function verdicts(a, b, options = {}) {
    const actual = { sourceKind: 'output', pointer: '' };
    const checks = [
      { checkKind: 'exact-match', checkId: 'c', actual, expectedPointer: '', layer: 'fact', ...options },
    ];
    const found = new Set();
    for (const [expected, output] of [
      [a, b],
      [b, a],
    ]) {
      const samples = [{ expected, evaluationContext: { checks } }];
      found.add(
        (await seal({ evaluatorKind: 'exact-match', ...options }, samples).score({ output })).correct,
      );
      found.add((await seal({ evaluatorKind: 'criteria' }, samples).score({ output })).pass);
    }
    return [...found];
  }

  it.each([
    ['4', 4],
    [' -2.50\n', -2.5],
    ['.5', 0.5],
    ['0.0', 0],
    ['6.022E23', 6.022e23],
    ['0.00000012', 1.2e-7],
    ['TRUE', true],
    ['[1, 2.0]', [1, '2']],
    [' {"team": "a 007", "n": [null]}', { n: [null], team: 'a 007' }],
    ['[007, 9007199254740993]', ['007', '9007199254740993']],
    [`['a "b"', "it's", 'it\\'s', True, None]`, ['a "b"', "it's", "it's", true, null]],
    ['false ', false],
    ['TRUE', 'true'],
    ['4.0', '4'],
    ['-12.0', '-12'],
    ['{"team": "“a”", "n": 1}', '{"n":1,"team":"“a”"}'],
    ["['a', True]", '["a",true]'],
    ['d’a', "d'a"],
    ['14\u202fdays, 5\u00a0kg', '14 days, 5 kg'],
    [{ phone: '555\u20110\u20101' }, { phone: '555-0-1' }],
    ['\u00a0Paris\r\n', 'Paris'],
    ['e\u0301', 'é'],
    [
      { total: '4', tags: [' a', 'true'] },
      { tags: ['a', true], total: 4 },
    ],
  ])('takes %j for %j, unless strict', async (a, b) => {
    expect(await verdicts(a, b)).toEqual([true]);
    expect(await verdicts(a, b, { strict: true })).toEqual([false]);
    expect(await verdicts(a, structuredClone(a), { strict: true })).toEqual([true]);
  });

  it.each([
    ['007', '7'],
    ['007', 7],
    ['+7', 7],
    ['3.10', '3.1'],
    ['007.0', '007'],
    ['1.2.0', '1.2'],
    ['[1, 2]', '[2, 1]'],
    ['[a]', '[b]'],
    ['1\u20132', '1-2'],
    ['0x10', 16],
    ['40', 4],
    ['', 0],
    [' ', false],
    ['', null],
    ['null', null],
    ['1', true],
    [1, true],
    ['1e-999', 0],
    ['0.30000000000000000001', 0.3],
    ['9007199254740993', 2 ** 53],
    ['9007199254740992', 2 ** 53],
    ['9007199254740993', '9007199254740992'],
    ['a b', 'a  b'],
    ['Paris', 'paris'],
    ['4', [4]],
    ['[007]', [7]],
    ['["007"]', [7]],
    ['[9007199254740993]', [2 ** 53]],
    ['{"id": 0.30000000000000000001}', { id: 0.3 }],
    ['[1, 2', [1, 2]],
    ['[]', {}],
    [[], {}],
    [[1], [1, 1]],
    [{ a: 1 }, { a: 1, b: null }],
    [{ 'a ': 1 }, { a: 1 }],
  ])('keeps %j apart from %j', async (a, b) => {
    expect(await verdicts(a, b)).toEqual([false]);
  });

  it('takes the text of a number for that number alone', () => {
    const number = fc.double({ min: -1e15, max: 1e15, noNaN: true });
    fc.assert(
      fc.property(number, number, (a, b) => {
        expect(sameAnswer(` ${a}\n`, a) && sameAnswer(a.toExponential(), a)).toBe(true);
        expect(sameAnswer(String(a), b)).toBe(a === b);
      }),
      { seed: 1, numRuns: 1000 },
    );
  });

  it('takes the JSON of any list for that list', () => {
    const list = fc.array(fc.jsonValue()).filter((each) => !/\d{16}/.test(JSON.stringify(each)));
    fc.assert(
      fc.property(list, (value) => sameAnswer(JSON.stringify(value, null, 1), value)),
      { seed: 1, numRuns: 300 },
    );
  });

  it('takes an output without the field for a wrong answer, and no output for none', async () => {
    const actual = { sourceKind: 'output', pointer: '/team' };
    const checks = [{ checkKind: 'exact-match', checkId: 'c', actual, expectedPointer: '', layer: 'fact' }];
    const samples = [{ expected: 'a', evaluationContext: { checks } }];
    const match = seal({ evaluatorKind: 'exact-match', actualPointer: '/team' }, samples);
    for (const output of ['Sorry, I cannot tell.', {}, null]) {
      expect((await match.score({ output })).correct).toBe(false);
      const overlap = seal({ evaluatorKind: 'token-f1', actualPointer: '/team' }, samples);
      expect(await overlap.score({ output })).toEqual({ 'token-f1': 0 });
      expect((await seal({ evaluatorKind: 'criteria' }, samples).score({ output })).pass).toBe(false);
    }
    expect((await match.score({ output: undefined })).correct).not.toBeTypeOf('boolean');
  });

  it.each([
    [{ type: 'contains', value: '14 days' }, 'In 14\u00a0days', true],
    [{ type: 'not_contains', value: '555-0100' }, '555\u20110100', false],
    [{ type: 'equals', value: '14\u202fdays' }, '14 days', true],
    [{ type: 'regex', pattern: '\\d{3}-\\d+ days' }, '555\u20100100\u202fdays', true],
    [{ type: 'regex', pattern: '[^ -~]' }, '14\u00a0days', true],
    [{ type: 'regex', pattern: 'In 14\\u00a0days' }, 'In 14\u00a0days', true],
  ])('shares its plain spaces and hyphens with %j', async (assertion, output, pass) => {
    const { score } = seal({ evaluatorKind: 'criteria', assertions: [assertion] }, [{}]);
    expect((await score({ output })).pass).toBe(pass);
  });

  it('follows pointers, and refuses a sample without gold there', async () => {
    const spec = { evaluatorKind: 'exact-match', metricId: 'm', actualPointer: '/a', expectedPointer: '/b' };
    const { score, scorer } = seal(spec, [{ expected: { b: 1 } }]);
    expect(await score({ output: { a: 1 } })).toEqual({ m: true });
    expect(scorer.spec.evaluatorId).toBe('exact-match-m');
    expect(() => seal(spec, [{ expected: { b: 1 } }, { expected: {} }])).toThrow(
      'sample "s1" has no "expected/b"',
    );
  });
});

describe('retrieval', () => {
  const metricIds = {
    recallAtK: 'recall',
    precisionAtK: 'precision',
    reciprocalRankAtK: 'rr',
    ndcgAtK: 'ndcg',
  };
  const spec = {
    evaluatorKind: 'retrieval',
    evaluatorId: 'r',
    cutoff: 3,
    ranking,
    relevantDocumentIdsPointer: '',
    metricIds,
  };
  const score = (output, expected) => seal(spec, [{ expected }]).score({ output });

  it('scores the top of the ranking', async () => {
    expect(await score(['x', 'a', 'y', 'b'], ['a', 'b'])).toEqual({
      recall: 0.5,
      precision: 1 / 3,
      rr: 0.5,
      ndcg: expect.closeTo(0.386853, 6),
    });
    expect(await score(['d', 'c', 'b'], ['a', 'b', 'c', 'd'])).toEqual({
      recall: 0.75,
      precision: 1,
      rr: 1,
      ndcg: 1,
    });
    expect(await score([], ['a'])).toEqual({ recall: 0, precision: 0, rr: 0, ndcg: 0 });
  });

  it('counts a document at its first place only, and takes a whole number for an id', async () => {
    expect(await score(['x', 'x', 7, '7', 'x', 'b'], ['7', 'b'])).toEqual({
      recall: 1,
      precision: 2 / 3,
      rr: 0.5,
      ndcg: expect.closeTo(0.693426, 6),
    });
  });

  it.each([
    [['a', ''], ['a'], 'retrieval-ranking-invalid'],
    ['a', ['a'], 'retrieval-ranking-invalid'],
  ])('has no score for %j against %j', async (output, expected, reason) => {
    expect((await score(output, expected)).ndcg).toBe(`invalid: ${reason}`);
  });

  it.each([
    [undefined, 'it is missing; add it, or leave the sample out'],
    ['a, b', 'it is not a list; write the relevant document ids as'],
    [{ a: '2' }, 'a grade is not a whole number'],
    [{ a: 0 }, 'it lists no document that is relevant'],
    [['1', 1], 'it repeats an id'],
    [['a', 1.5], 'item 2 is blank or no id; write each id as text or as a whole number'],
    [[' '], 'item 1 is blank'],
    [['a', 'a'], 'it repeats an id'],
    [[], 'it lists no document'],
  ])('refuses the gold %j at sealing', (expected, problem) => {
    expect(() => seal(spec, [{ expected: ['a'] }, { expected }])).toThrow(
      `dataset.samples[1].expected: evaluator "r" cannot use the gold of sample "s1": ${problem}`,
    );
  });
});

it('abstention counts each sample in one of its two metrics', async () => {
  const metricIds = { abstentionCorrect: 'right', falseAbstention: 'wrong' };
  const spec = {
    evaluatorKind: 'abstention',
    evaluatorId: 'a',
    ranking,
    shouldAbstainPointer: '',
    metricIds,
  };
  const { score, scorer, samples } = seal(spec, [{ expected: true }, { expected: false }]);
  const other = 'not-applicable: abstention-not-applicable';
  expect(await score({ output: [] }, 0)).toEqual({ right: true, wrong: other });
  expect(await score({ output: ['a'] }, 1)).toEqual({ right: other, wrong: false });
  expect(await score({ output: null }, 0)).toEqual({
    right: 'invalid: abstention-ranking-invalid',
    wrong: other,
  });
  expect(() => seal(spec, [...samples, { expected: 'yes' }])).toThrow('"s2": it is not a boolean');
  expect(() => seal(spec, [...samples, {}])).toThrow('"s2": it is missing');
  expect(samples.map(scorer.notApplicable)).toEqual([['wrong'], ['right']]);
  expect(scorer.metrics[1].direction).toBe('lower-is-better');
});

const trajectory = {
  evaluatorKind: 'tool-trajectory',
  evaluatorId: 't',
  metricId: 'm',
  tracePointer: '',
  expectedToolNamesPointer: '',
};

it.each([
  ['exact-order', 'Read', 'it is not a list'],
  ['same-tools', [{ tool: 'Read' }], 'item 1 is blank or not text'],
  ['same-tools', undefined, 'it is missing'],
  ['contains-in-order', [], 'it lists no tool'],
  ['contains-any-order', [], 'it lists no tool'],
])('tool-trajectory refuses %s of the gold %j at sealing', (match, expected, problem) => {
  expect(() => seal({ ...trajectory, match }, [{ expected: ['a'] }, { expected }])).toThrow(
    `"s1": ${problem}`,
  );
});

it.each([
  ['ab', 'ab', [true, true, true, true]],
  ['ba', 'ab', [false, true, false, true]],
  ['axb', 'ab', [false, false, true, true]],
  ['bxa', 'ab', [false, false, false, true]],
  ['abb', 'aab', [false, false, false, false]],
  ['A', 'a', [false, false, false, false]],
  ['', '', [true, true]],
])('tool-trajectory matches %j against %j in each mode', async (actual, expected, results) => {
  for (const [index, match] of ['exact-order', 'same-tools', 'contains-in-order', 'contains-any-order']
    .slice(0, results.length)
    .entries()) {
    const { score } = seal({ ...trajectory, match }, [{ expected: [...expected] }]);
    expect(await score({ trace: traceOf([...actual]) })).toEqual({ m: results[index] });
    expect(await score({ trace: [] })).toEqual({ m: 'invalid: tool-trajectory-trace-invalid' });
  }
});

describe('formula', () => {
  const metric = { metricId: 'm', valueType: 'numeric', direction: 'higher-is-better' };
  function calculate(calculatorId, output) {
    const bindings = Object.fromEntries(
      Object.keys(output).map((name) => [name, { sourceKind: 'output', pointer: `/${name}` }]),
    );
    return seal({ evaluatorKind: 'formula', evaluatorId: 'f', calculatorId, bindings, metric }, [{}]).score({
      output,
    });
  }

  it.each([
    ['ratio', { numerator: 1, denominator: 4 }, 0.25],
    ['ratio', { numerator: 1, denominator: 0 }, 'invalid: formula-ratio-denominator-zero'],
    ['ratio', { numerator: '1', denominator: 4 }, 'invalid: formula-numerator-not-numeric'],
    ['ranking', { target: { a: 1 }, candidates: [1, { a: 1 }] }, 2],
    ['ranking', { target: 1, candidates: ['01', '1'] }, 2],
    ['ranking', { target: 7, candidates: ['007'] }, 'missing: formula-ranking-target-not-ranked'],
    ['ranking', { target: 1, candidates: 1 }, 'invalid: formula-candidates-not-a-list'],
    ['duration', { endMs: 5, startMs: 2 }, 3],
    ['duration', { endMs: 1, startMs: 2 }, 'invalid: formula-duration-reversed'],
    ['mean', { values: [1, 2, 6] }, 3],
    ['mean', { values: [] }, 'missing: formula-values-empty'],
    ['mean', { values: [1, null] }, 'invalid: formula-values-not-numeric'],
    ['percentage', { value: 0.5 }, 50],
    ['percentage', { value: undefined }, UNAVAILABLE],
  ])('%s of %j is %j', async (calculatorId, output, m) => {
    expect(await calculate(calculatorId, output)).toEqual({ m });
  });

  it('reads a cost in one named currency', async () => {
    const costing = (pointer) => {
      const bindings = {
        value: { sourceKind: 'execution-facts', pointer: `/usage/providerCost/${pointer}` },
      };
      return seal(
        { evaluatorKind: 'formula', evaluatorId: 'f', calculatorId: 'percentage', bindings, metric },
        [{}],
      );
    };
    const paid = (currency) => ({
      attempts: [attempt({ usage: { providerCost: { amount: 2, currency } } })],
    });
    expect(await costing('byCurrency/USD').score(paid('USD'))).toEqual({ m: 200 });
    expect(await costing('byCurrency/USD').score(paid('JPY'))).toEqual({ m: UNAVAILABLE });
    expect(() => costing('amount')).toThrow('would mix currencies');
  });

  it('refuses other binding names', () => {
    expect(() => calculate('ratio', { numerator: 1, divisor: 2 })).toThrow('numerator, denominator');
  });
});

describe('custom', () => {
  const metrics = [{ metricId: 'm', valueType: 'numeric', direction: 'higher-is-better' }];
  function sealCustom(reply, spec = {}, descriptor = { metrics }, samples = [{ expected: 1 }, {}]) {
    const requests = [];
    const evaluate = (request) => requests.push(request) && reply;
    const implementation = { registryId: 'e', version: '1' };
    const declared = { evaluatorKind: 'custom', evaluatorId: 'c', implementation, ...spec };
    return { ...seal(declared, samples, [{ ...implementation, ...descriptor, evaluate }]), requests };
  }
  const result = (fields) => ({ results: [{ metricId: 'm', ...fields }] });

  it.each([
    [result({ value: 0 }), 0],
    [result({}), 'invalid: custom-evaluator-value-invalid'],
    [result({ resultKind: 'missing', reasonCode: 'no-price', value: 1 }), 'missing: no-price'],
    [
      result({ resultKind: 'invalid', reasonCode: 'the gold was Paris' }),
      'invalid: custom-evaluator-invalid',
    ],
    [{ failure: { code: 'down' } }, 'failed: down'],
  ])('observes %j', async (reply, m) => {
    expect(await sealCustom(reply).score({ output: 'x' })).toEqual({ m });
  });

  it('binds output and gold by default, and makes no call without them', async () => {
    const { score, requests } = sealCustom(result({ value: 1 }), { parameters: [1] });
    await score({ output: 'x' });
    expect(await score({ output: 'x' }, 1)).toEqual({ m: UNAVAILABLE });
    expect(requests).toEqual([{ bindings: { output: 'x', expected: 1 }, config: {}, parameters: [1] }]);
  });

  it('sums execution facts over attempts, and never takes a part for the whole', async () => {
    const bindings = [{ bindingId: 'facts', sourceKind: 'execution-facts', pointer: '' }];
    const { score, requests, scorer } = sealCustom(result({ value: 1 }), {}, { metrics, bindings });
    const attempts = [
      attempt({ backoffMs: 5, usage: { inputTokens: 1 } }),
      attempt({ usage: { inputTokens: 2, outputTokens: 7 } }),
    ];
    await score({ callStatus: 'failed', attempts });
    const { terminal, retryCount, timing, usage } = requests[0].bindings.facts;
    expect([
      terminal.executionStatus,
      retryCount,
      timing.activeDurationMs.value,
      timing.wallClockDurationMs.value,
    ]).toEqual(['failed', 1, 20, 25]);
    expect(usage).toEqual({
      inputTokens: { reportingStatus: 'reported', value: 3 },
      outputTokens: { reportingStatus: 'partial', partialValue: 7, reportedAttemptCount: 1 },
      totalTokens: { reportingStatus: 'unreported' },
      providerCost: { reportingStatus: 'unreported' },
    });
    expect(scorer.reads).toMatchObject({ output: false, trace: false });
  });

  it('refuses what could never score', () => {
    expect(() => sealCustom({}, {}, {})).toThrow('describes no metrics');
    expect(() => sealCustom({}, {}, { metrics }, [{}])).toThrow('reads "expected", which no sample has');
  });
});
