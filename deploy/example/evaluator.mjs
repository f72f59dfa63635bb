// Can the total be printed on a receipt as it is?
import { defineEvaluator, serve } from 'evalmesh/sdk';
import { listening } from './listening.mjs';

await serve(
  defineEvaluator({
    registryId: 'evaluator:printable',
    version: '1',
    capabilities: { maxInFlight: 64 },
    metrics: [{ metricId: 'printable', valueType: 'boolean', direction: 'higher-is-better' }],
    evaluate: ({ bindings: { output } }) => ({
      results: [{ metricId: 'printable', value: /^\d+(\.\d\d?)?$/.test(String(output)) }],
    }),
  }),
  listening,
);
