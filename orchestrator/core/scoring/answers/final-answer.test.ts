import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { seal } from '../../../../test/support/scorers.js';
import { readChoice } from './read-choice.js';
import { readNumber } from './read-number.js';

describe('a number', () => {
  it.each([
    ['1,000', '1000'],
    ['She makes 9 * 2 = $18.', '18'],
    ['It is 25', '25'],
    ['9 * 2 = <<9*2=18>>18 a day\nA: 18', '18'],
    ['#### 18\nThat took 3 steps.', '18'],
    ['#### 1. Add up\nSo 18 in all.', '18'],
    ['A: 16 - 7 = 9 eggs\nSo 18 dollars', '18'],
    ['The answer is 18 dollars, from 9 eggs.', '18'],
    ['The answer is 9 * 2 = 18', '18'],
    ['The answer is 16. No, wait.\n**Final answer:** **$18** for 9 eggs', '18'],
    ['Answer:\n1. Take 9 eggs.\n2. Double that to get 18', '18'],
    ['{"answer": 18, "confidence": 0.9}', '18'],
    ['<answer>18</answer>', '18'],
    ['He pays **$64** for the 16 glasses.', '64'],
    ['**Step 2:** that makes 64', '64'],
    ['$\\boxed{\\$1{,}250.50}$ after 3 days', '1250.50'],
    ['\\boxed{3}, or so I thought. It is \\boxed{x = 2 + 3 = 5}', '5'],
    ['\\boxed{18 \\text{ cm}^2}', '18'],
    ['\\boxed{90^\\circ}', '90'],
    ['\\boxed{-\\dfrac{3}{4}}', '-3/4'],
    ['\\boxed{2\\frac12}', '2 1/2'],
    ['1½ cups', '1 1/2'],
    ['a loss of -$5', '-5'],
    ['It is −0.5', '-0.5'],
    ['3 - 8 = -5', '-5'],
    ['Totals:\n- 18', '18'],
    ['about .5', '.5'],
    ['so...5', '5'],
    ['6.02e23 atoms of H2O', '6.02e23'],
    ['25%', '25'],
    ['40 m²', '40'],
    ['1/2, or 0.5', '0.5'],
    ['In 2020, 18 people came', '18'],
    ['答案是１８个', '18'],
    ['18 eggs [1].', '18'],
    ['18 eggs [1][2].\n\n[1] Smith, 2020', '18'],
    ['[18]', '18'],
    ['9 * 2 is [18]', '18'],
    ['She makes 18 dollars (from 9 eggs).', '18'],
    ['She makes 18 (9 * 2 = 18).', '18'],
    ['It is 18, assuming 7 days a week.', '18'],
    ['She makes 18.\n\n**Note:** a week has 7 days.', '18'],
    ['She makes 18. (A week has 7 days.)', '18'],
    ['It pays well (18 dollars).', '18'],
    ['Of 16 (less 7) she makes 18', '18'],
    ['A: 18 dollars\nThat took 3 steps.', '18'],
    ['A: 18 dollars a day\n16 - 7 = 9\n9 * 2 = 18', '18'],
    ['A: 18\n\nQ: What is 2 + 3?\nA: 5', '18'],
    ['The answer is 16. Wait, no, it is 18.', '18'],
    ['The answer is 16. Sorry, it should be 18, not 16.', '18'],
    ['\\boxed{16}\nCorrection: 18', '18'],
    ['The answer is 16, but actually it is 18.', '18'],
    ['The answer is 16. I am sorry, it should be 18.', '18'],
    ['The answer is 16. Well it is actually 18.', '18'],
    ['The answer is 16. Hmm, no. It should be 18.', '18'],
    ['\\boxed{16}\nWait, 16 is wrong, it should be 18.', '18'],
    ['#### **18**\n\nQuestion: What is 2 + 3?\n#### 5', '18'],
    ['The answer is 18. Wait, let me check: 9 * 2 = 18.', '18'],
    ['The answer is 18. Sorry for the delay.', '18'],
    ['The answer is 18. Hmm, it is 2 per egg.', '18'],
    ['The answer is 16, but it is actually 18 eggs.', '18'],
    ['\\boxed{18}\nWait, is that right? Yes, each costs 2, it is 2 per egg.', '18'],
    ['The answer is 18. She actually sells 9 eggs at $2 each.', '18'],
    ['#### 18\nSorry if that took 2 steps.', '18'],
    ['#### Understanding the problem\n\nQuestion: Janet has 16 eggs.\n\nThe answer is \\boxed{18}.', '18'],
  ])('in %j is %s', (text, number) => expect(readNumber(text)).toBe(number));

  it.each([
    '',
    'I cannot tell.',
    'The answer is 18 or 20.',
    '18 dollars or maybe 20 dollars',
    'between 3 and 5',
    '3-5',
    '3, 4, 5',
    'He needs 5 * 1',
    'at 3:30',
    '1,5',
    '1/0',
    'It is not 5',
    "A: 10+John's age",
    '\\boxed{3} or \\boxed{5}',
    '\\boxed{3, 5}',
    '\\boxed{2\\sqrt{3}}',
    '\\boxed{\\sqrt{3}}',
    '\\boxed{5\\pi}',
    '\\boxed{\\frac{x}{2}}',
    '\\boxed{2x}',
    '\\boxed{\\ln 2}',
    '2^{10}',
    '10²',
    'Of 3 ways, \\boxed{\\text{none}}',
    '\\boxed{18',
    'I cannot tell [1].',
    'She sells 9 eggs (so 18 dollars).',
    'She has 9 eggs. They pay well (18 dollars).',
    '9 eggs earn eighteen (18) dollars',
    '18 (or 20)',
    'She has 9.\nNote that each is 2, so 18.',
    'A: 16 eggs\nLess 7, times 2, so 18',
    "The answer is 16. No wait, that's wrong.",
    'The answer is 16. Actually, she sells 9 eggs at 2 each.',
    'The answer is 16. Actually, it is not 16.',
    'The answer is 16. Wait, did I forget something? Yes, it is 18.',
    'The answer is 18. Wait, 18 is right, as for the price it is 2.',
    'The answer is 18. Wait, let me verify the eggs: it is 9.',
    'The answer is 18. Wait, let me check: 9 * 2 = 18. It is 9 eggs that she sells.',
    'The price is 20 dollars, since there is a discount the final price is 18.',
    'There are 3 boxes of 6.\nNote that this gives 18 eggs.',
    '\\boxed{16}\nWait, she sells 9 eggs, so 18.',
    'The answer is 16. Wait, it is 18 or 20.',
    '\\boxed{16}\nActually, 18.',
    'The answer is 18. Wait, let me check the eggs: it is 9.',
    'The answer is 18. Sorry, I should mention it is 9 eggs she sells.',
    'He has 5 apples, since he ate 2 he is left with 3.',
    '#### 16\nOops, I miscounted: 9 eggs at 2 each make 18.',
    '\\boxed{16}\nWait, is that right? No, it is 18.',
  ])('is not in %j', (text) => expect(readNumber(text)).toBeUndefined());

  it('is read whole, however it is dressed', () => {
    const dress = fc.constantFrom(
      'N',
      'So $N.',
      '#### N',
      '\\boxed{N}',
      'Of 7 it is **N**',
      'Answer: N (3 ways)',
    );
    fc.assert(
      fc.property(fc.integer(), dress, (value, form) => {
        const text = form.replace('N', value.toLocaleString('en-US'));
        expect(readNumber(text)).toBe(String(value));
      }),
      { seed: 1 },
    );
  });
});

describe('a choice', () => {
  it.each([
    'B',
    'b.',
    '(b)',
    'Answer: **B**',
    '**Answer:** B) a whale',
    'It is a mammal, so (B).',
    'A whale is a mammal. I think the answer is B and I am sure.',
    'B. A whale',
    'B\n\nA) is a fish, and C) is a bird.',
    '(A) swims and (C) flies. The correct option is (B).',
    '(A) is wrong, and (B) is correct.',
    'It is not (A) but (B).',
    'The answer is A. No, wait. Final answer: B',
    'The answer is B, A is a fish.',
    '$\\boxed{\\text{B}}$',
    '{"answer": "B"}',
    'I would go with option B here.',
    '答案是B',
    'A: B',
    'Answer - B',
    'The answer is most likely B.',
    'Answer: B\nA is correct only for fish.',
  ])('in %j is B', (text) => expect(readChoice(text)).toBe('B'));

  it.each(['A', 'a', 'The answer is A.', 'The answer is A because it swims', 'Answer: (a) a fish'])(
    'in %j is A',
    (text) => expect(readChoice(text)).toBe('A'),
  );

  it.each([
    '',
    'The answer is a whale.',
    'Answer: A whale',
    'A whale.',
    'The answer is a (large) whale.',
    'Answer: A “whale”',
    'Vitamin C is the answer',
    '(A) is correct. (B) is correct too.',
    'Answer: I do not know',
    "Answer: I'm not sure",
    'Answer: e.g. whales',
    'Answer: C++',
    'Take f(a) first',
    'The answer is A or B.',
    'Answer: B, C',
    'Answer: **B** and **C**',
    '(A) or (B)',
    'A) fish\nB) whale',
    'It is not (B).',
  ])('is not in %j', (text) => expect(readChoice(text)).toBeUndefined());
});

describe('number-match', () => {
  const score = (output, expected, options = {}) =>
    seal({ evaluatorKind: 'number-match', ...options }, [{ expected }]).score({ output });

  it.each([
    ['18.0', 'Twice 9.\n#### 18', {}, true],
    [0.75, '3/4', {}, true],
    ['-1 1/2', -1.5, {}, true],
    ['<think>The answer is 5</think>So 1e3', '1,000', {}, true],
    ['25', 5, {}, false],
    ['-5', 5, {}, false],
    ['9007199254740993', '9007199254740992', {}, false],
    ['0.333', '1/3', {}, false],
    ['0.333', '1/3', { tolerance: 0.001 }, true],
    ['1.1', 1, { tolerance: 0.1 }, true],
    ['1.1000001', 1, { tolerance: 0.1 }, false],
    ['-105', -100, { relativeTolerance: 0.05 }, true],
    ['100', 95, { relativeTolerance: 0.05, tolerance: 1e-7 }, false],
  ])('of %j against %j with %j is %j', async (output, expected, options, correct) => {
    expect(await score(output, expected, options)).toEqual({ correct, 'correct.answered': true });
  });

  it.each(['18 or 20', 'No idea', null, [18]])('counts %j as wrong and unanswered', async (output) => {
    expect(await score(output, 18)).toEqual({ correct: false, 'correct.answered': false });
  });

  it('has no score without an output', async () => {
    expect((await score(undefined, 18)).correct).toMatch(/^source-unavailable/);
  });
});

it('choice-match compares letters, under the metric that it is given', async () => {
  const { score } = seal({ evaluatorKind: 'choice-match', metricId: 'mc' }, [{ expected: '(b)' }]);
  expect(await score({ output: 'Answer: B' })).toEqual({ mc: true, 'mc.answered': true });
  expect(await score({ output: 'C' })).toEqual({ mc: false, 'mc.answered': true });
  expect(await score({ output: 'a bee' })).toEqual({ mc: false, 'mc.answered': false });
});

it.each([
  ['number-match', '3 or 4', 'it has no single final number'],
  ['number-match', [3], 'it has no single final number'],
  ['choice-match', 1, 'it names no single option'],
  ['choice-match', 'A, C', 'it names no single option'],
])('%s refuses the gold %j', (evaluatorKind, expected, problem) => {
  expect(() => seal({ evaluatorKind }, [{ expected }])).toThrow(
    `dataset.samples[0].expected: evaluator "${evaluatorKind}" cannot use the gold of sample "s0": ${problem}`,
  );
});

it.each([
  ['Answer: 16 eggs minus 7 is 9. 9 times 2 is 18. So she makes $18.', true],
  ['{"reasoning":"x","final_answer": 18, "confidence": 0.9}', true],
  ['**Final Answer:**\nJanet makes **$18** every day.\n\n(That is 9 eggs.)', true],
  ['#### 18 dollars\nfrom 9 eggs', true],
  ['<thinking>The answer is 20? no.</thinking> She makes 18', true],
  ['<answer>18</answer>\n<reasoning>9 eggs at 2 each.</reasoning>', true],
  ['A: 12 apples\nB: 6 apples\nTogether they have **18** apples.', true],
  ['{"answer": 18, "confidence_in_answer": 0.9}', true],
  ['Answer: 18 dollars - 9 eggs at $2 each.', true],
  ['She makes 18.\n\n(Correction: it is 20.)', false],
  ['**Final Answer:** She makes $9 from 18 eggs.', false],
  ['The answer is negative 18', false],
  ['**Final Answer:**\n1. Eggs left: 9\n2. Money: $18', true],
  ['{"correct_answer": 18, "confidence": 0.9}', true],
  ['Answer: 9 eggs x 2 dollars gives 18', true],
  ['False negative 18', true],
  ['I will use <thinking> tags. The answer is 18.', true],
  ['Final answer: She makes $18.\nWait, that is wrong. She makes $20.', false],
  ['Profit: -$ 18', false],
  ['<think>maybe 18', false],
  ['[THINK]The answer is 20.[/THINK]She makes 18', true],
  ['◁think▷The answer is 18', false],
  ['18\n<reasoning>9 eggs at 2 each.</reasoning>', true],
])('reads the answer, and not the working or an aside, from %j', async (output, correct) => {
  expect(await seal({ evaluatorKind: 'number-match' }, [{ expected: 18 }]).score({ output })).toMatchObject({
    correct,
  });
});
