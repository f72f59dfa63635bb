// A rule-based judge, so that the demo needs no model: it counts the reference's words in the answer.
import { defineJudge, serve } from 'evalmesh/sdk';
import { words } from './words.mjs';

await serve(
  defineJudge({
    registryId: 'judge:rule-based',
    version: '1',
    capabilities: { maxInFlight: 64 },
    invoke({ prompt, metricIds }) {
      const { output, reference } = JSON.parse(prompt);
      const wanted = words(reference);
      const given = new Set(words(output));
      const found = wanted.filter((word) => given.has(word)).length;
      const score = 1 + Math.floor((4 * found) / wanted.length);
      const reason = `The answer has ${found} of the reference's ${wanted.length} words.`;
      return {
        output: JSON.stringify({ scores: metricIds.map((metricId) => ({ metricId, score, reason })) }),
      };
    },
  }),
);
