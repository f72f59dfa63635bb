import { defineJudge } from '../../services/sdk/sdk.entry.js';
import { testReplica } from './replica.js';
import { samplesOf, served, solver } from './runs.js';

/** `brief` is right 8 times in 10, and `wordy` 4 times, but the judge passes every long answer. */
export function contractFor(overrides = {}) {
  const variant = (variantId, config) => ({ variantId, executor: { registryId: 'executor:solver', config } });
  return {
    contractId: 'labelled',
    dataset: { samples: samplesOf(100) },
    variants: [
      variant('brief', { skill: 8, padding: '' }),
      variant('wordy', { skill: 4, padding: 'On reflection,' }),
    ],
    evaluators: [
      {
        evaluatorKind: 'rubric-judge',
        judges: [{ judge: 'lenient', model: 'm' }],
        rubrics: [{ metricId: 'correct', scale: 'pass-fail', rubric: 'Is it right?' }],
      },
    ],
    decision: { decisionKind: 'analysis', analysisId: 'correct:wordy-vs-brief' },
    ...overrides,
  };
}

export const isRight = ({ answers: [{ outputJson }] }) => outputJson.endsWith('yes"');

export async function labelledReplica() {
  const { executor, calls } = solver({
    execute: ({ input, config }) => ({
      output: `${config.padding} ${input % 10 < config.skill ? 'yes' : 'no'}`,
    }),
  });
  const judge = defineJudge({
    registryId: 'judge:lenient',
    version: '1',
    capabilities: { maxInFlight: 64 },
    invoke({ prompt }) {
      calls.push(prompt);
      const { output, first, second } = JSON.parse(prompt);
      const verdict = first
        ? { reason: 'It is longer.', winner: first.length > second.length ? 'first' : 'second' }
        : {
            scores: [
              { metricId: 'correct', reason: 'By length.', score: output === ' no' ? 'fail' : 'pass' },
            ],
          };
      return { output: JSON.stringify(verdict) };
    },
  });
  const services = await Promise.all([executor, judge].map(served));
  return { ...(await testReplica({ services: services.map(({ url }) => url) })), calls };
}
