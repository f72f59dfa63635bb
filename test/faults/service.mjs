// A deterministic executor and evaluator, which write down every call before they answer it.
import { createHash } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineEvaluator, defineExecutor, serve } from 'evalmesh/sdk';

const draw = (...parts) => createHash('sha256').update(parts.join()).digest()[0] / 256;
const note = ({ idempotencyKey }) => appendFileSync(process.env.CALL_LOG, `${idempotencyKey}\n`);
const shared = { version: '1', capabilities: { maxInFlight: 256 } };

await serve(
  [
    defineExecutor({
      ...shared,
      registryId: 'executor:solver',
      async execute(call) {
        note(call);
        await sleep(400 * draw('delay', call.input));
        return { output: draw(call.input, call.config.skill) * call.config.skill };
      },
    }),
    defineEvaluator({
      ...shared,
      registryId: 'evaluator:threshold',
      metrics: [{ metricId: 'correct', valueType: 'boolean', direction: 'higher-is-better' }],
      evaluate(call) {
        note(call);
        return { results: [{ metricId: 'correct', value: call.bindings.output > 2 }] };
      },
    }),
  ],
  { host: process.env.HOST },
);
