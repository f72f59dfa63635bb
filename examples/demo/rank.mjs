// A custom evaluator: where did the right article come in the results?
import { defineEvaluator, serve } from 'evalmesh/sdk';

await serve(
  defineEvaluator({
    registryId: 'evaluator:rank',
    version: '1',
    capabilities: { maxInFlight: 64 },
    metrics: [
      { metricId: 'top-hit', valueType: 'boolean', direction: 'higher-is-better' },
      {
        metricId: 'reciprocal-rank',
        valueType: 'numeric',
        direction: 'higher-is-better',
        scale: { min: 0, max: 1 },
      },
    ],
    evaluate({ bindings: { output, expected } }) {
      const rank = output.articleIds.indexOf(expected.articleId) + 1;
      return {
        results: [
          { metricId: 'top-hit', value: rank === 1 },
          { metricId: 'reciprocal-rank', value: rank && 1 / rank },
        ],
      };
    },
  }),
);
