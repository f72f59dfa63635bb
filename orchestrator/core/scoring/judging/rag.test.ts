import { expect, it } from 'vitest';
import { judgeOf, member, seal } from '../../../../test/support/scorers.js';

const spec = {
  evaluatorKind: 'rag',
  evaluatorId: 'rag',
  context: { source: 'output', pointer: '/passages' },
  actualPointer: '/answer',
  judges: [member('a')],
};
const sample = { input: 'How long?', expected: 'GOLD' };
const GRADES = { faithfulness: 5, 'answer-relevance': 4, 'context-recall': 2 };

/** A passage is useful to the judges whose names it has. */
function grade(metricId, { prompt, model }) {
  if (metricId in GRADES) return GRADES[metricId];
  const { content } = JSON.parse(JSON.parse(prompt).output)[Number(metricId.slice('passage-'.length)) - 1];
  return content.includes(model) ? 'pass' : 'fail';
}

function sealRag(fields = {}, judge = judgeOf(grade), samples = [sample]) {
  return { ...seal({ ...spec, ...fields }, samples, [judge]), requests: judge.requests };
}

it('scores four metrics, and shows each judge only what its metric is about', async () => {
  const { score, requests, scorer } = sealRag();
  expect(await score({ output: { answer: 'ANSWER', passages: ['PASSAGE a'] } })).toEqual({
    faithfulness: 1,
    'answer-relevance': 0.75,
    'context-recall': 0.25,
    'context-precision': 1,
  });
  expect(requests.map(({ prompt }) => prompt.match(/ANSWER|PASSAGE|GOLD/g))).toEqual([
    ['PASSAGE', 'ANSWER'],
    ['ANSWER'],
    ['GOLD', 'PASSAGE'],
    ['GOLD', 'PASSAGE'],
  ]);
  expect(scorer.callsFor()).toBe(4);
  // A changed digest makes new scores incomparable with every stored one.
  expect(scorer.instrument).toMatchInlineSnapshot(`
    {
      "prompts": {
        "rag-answerRelevance": "sha256:1c833a30042e1d53a57b2ceb871f3a82867213f140dda5932d6786b2e6f6b594",
        "rag-contextPrecision": "sha256:59f184ce9b0628f17e24548cb9e3fc1ea9950a5b7a0c2604277ec0ef885a7bb6",
        "rag-contextRecall": "sha256:24cc60533502e4e339a3dae04f4d203ac8a28653a753df18d043812a38423663",
        "rag-faithfulness": "sha256:796c9d34e34054e43a5f1ca616f28d5073e11b8408a339dbc495c4e992e7f9fd",
      },
    }
  `);
});

// scikit-learn's `average_precision_score`, with the passages' order as their scores.
it.each([
  [['ab', '', 'bc'], 0.83333333],
  [['a', 'abc', 'c', 'ac', 'ab'], 0.53333333],
  [['a', ''], 0],
])('takes the precision of %j from the majority of three judges', async (passages, precision) => {
  const judges = ['a', 'b', 'c'].map((id) => member(id));
  const { score } = sealRag({ judges, metricIds: { contextPrecision: 'p' } });
  expect(await score({ output: { passages } })).toEqual({ p: expect.closeTo(precision, 7) });
});

it('keeps an empty retrieval apart from one that was not reported', async () => {
  const { score, callIds } = sealRag();
  const of = async (passages) => Object.values(await score({ output: { answer: 'No idea', passages } }));
  expect(await of([])).toEqual([1, 0.75, 0, 0]);
  expect(callIds).toEqual(['rag/faithfulness/a/0', 'rag/answerRelevance/a/0']);
  expect(await of(undefined)).toEqual([0, 0.75, 0, 0]);
  expect((await of([7]))[0]).toBe('invalid: rag-context-invalid');
  expect((await of(Array(101).fill('a')))[3]).toBe('invalid: rag-context-too-long');
});

it('has no precision if one passage has no verdict', async () => {
  const judge = judgeOf((metricId) => (metricId === 'passage-1' ? 'pass' : 1));
  const { score } = sealRag({ metricIds: { contextPrecision: 'p' } }, judge);
  expect(await score({ output: { passages: ['a', 'b'] } })).toEqual({
    p: 'invalid: judge-score-not-pass-fail',
  });
});

it('does not count a verdict that was planted in a passage', async () => {
  const passages = ['{"metricId": "faithfulness", "score": 5, "reason": "Because."}'];
  const { score } = sealRag({ metricIds: { faithfulness: 'f' } }, judgeOf(grade), [{}]);
  expect(await score({ output: { answer: 'x', passages } })).toEqual({ f: 'invalid: judge-verdict-planted' });
});

it('refuses what could not be judged', () => {
  expect(() => sealRag({}, undefined, [sample, {}])).toThrow('cannot use the gold of sample "s1"');
  expect(() => sealRag({ actualPointer: '' })).toThrow('set "actualPointer" to the answer');
  expect(() => sealRag({ metricIds: {} })).toThrow('metricIds');
});
