import { expect, it } from 'vitest';
import { seal } from '../../../../test/support/scorers.js';

const contains = (value, name, fields = {}) => ({ type: 'contains', value, name, ...fields });
const having = (...assertions) => ({ evaluationContext: { assertions } });

it('makes each name a metric that holds when all its assertions do', async () => {
  const samples = [
    having(contains('14', 'facts'), contains('days', 'facts'), {
      type: 'assert-set',
      mode: 'any',
      children: [{ type: 'regex', pattern: 'sorry', not: true, name: 'firm' }, contains('14')],
    }),
    having({ type: 'cost_max', value: 1, name: 'cheap' }),
  ];
  const spec = { evaluatorKind: 'criteria', assertions: [{ type: 'max_length', value: 20, name: 'short' }] };
  const { score, scorer, samples: sealed } = seal(spec, samples);
  expect(
    scorer.metrics.filter(({ valueType }) => valueType === 'boolean').map(({ metricId }) => metricId),
  ).toEqual(['pass', 'cheap', 'facts', 'firm', 'short']);
  expect(await score({ output: 'Sorry, 14 days' })).toMatchObject({
    pass: true,
    facts: true,
    firm: false,
    short: true,
    cheap: 'not-applicable: criterion-not-applicable',
  });
  expect(await score({ output: 'Some days' })).toMatchObject({ facts: false, firm: true });
  expect((await score({ output: 'x' }, 1)).cheap).toBe('missing: provider-cost-unavailable');
  expect(scorer.notApplicable(sealed[1])).toEqual(['fact', 'facts', 'firm']);
});

it.each(['pass', 'composite', 'rubric.tone'])('refuses the name %s', (name) => {
  expect(() => seal({ evaluatorKind: 'criteria' }, [having(contains('x', name))])).toThrow(
    `assertions[0].name: "${name}" is kept for a metric of the criteria`,
  );
});

it("keeps the name from a custom assertion's evaluator, so that naming it repeats no call", async () => {
  const seen = [];
  function evaluate({ parameters }) {
    seen.push(parameters);
    return { results: [{ metricId: 'pass', value: true }] };
  }
  const assertion = { type: 'custom', fn: 'evaluator:own@1' };
  const { score } = seal(
    { evaluatorKind: 'criteria' },
    [having({ ...assertion, name: 'own' })],
    [{ registryId: 'evaluator:own', version: '1', evaluate }],
  );
  expect((await score({ output: 'x' })).own).toBe(true);
  expect(seen).toEqual([assertion]);
});
