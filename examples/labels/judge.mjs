// A rule-based judge with a fault that model judges have too: it takes a long answer on trust.
import { defineJudge, serve } from 'evalmesh/sdk';

await serve(
  defineJudge({
    registryId: 'judge:likes-length',
    version: '1',
    capabilities: { maxInFlight: 64 },
    invoke({ prompt, metricIds: [metricId] }) {
      const { output, reference } = JSON.parse(prompt);
      const isConvincing = output.length > 40 || output.endsWith(` ${reference}`);
      const score = isConvincing ? 'pass' : 'fail';
      return { output: JSON.stringify({ scores: [{ metricId, score, reason: 'Judged by rule.' }] }) };
    },
  }),
);
