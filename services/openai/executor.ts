import { Type } from '@sinclair/typebox';
import type { Executor } from '../../schemas/calls.js';
import { optional, strict } from '../../schemas/fields.js';
import { TOOL_HISTORY_RULE } from '../../schemas/history.js';
import { createValidator } from '../../schemas/validate.js';
import { structuredOutput } from '../common/model.js';
import { describe, textRefusals } from '../common/options.js';
import { createClient } from './client.js';
import { toTurns } from './messages.js';
import { addedFields, ModelConfig, type OpenAiOptions } from './options.js';

const configs = createValidator(ModelConfig);
const WITHOUT_SEED = strict({
  ...ModelConfig.properties,
  seed: optional(Type.Never(), "OpenAI takes a seed only with the service's option api: chat"),
});

export function createOpenAiExecutor(options: OpenAiOptions = {}): Executor {
  const client = createClient(options, options.api ?? 'responses');
  return {
    ...describe(options, {
      registryId: 'executor:openai',
      capabilities: {
        // The trace, which holds the reasoning, is not declared, so that no evaluator can read it.
        ...client.capabilities,
        mayQueue: true,
        inputKinds: ['text', 'json', 'messages'],
        refuses: [...textRefusals(options), 'irregular-histories', 'loose-schemas'],
        additions: [
          ...(options.mediaAsText ? [] : ['images']),
          'tool-histories',
          ...Object.keys(addedFields).map((field) => `config.${field}`),
        ],
      },
      schemas: { config: client.takesSeed ? ModelConfig : WITHOUT_SEED },
      fingerprintFacets: client.facets,
    }),
    async execute(call) {
      const config = configs.parse(call.config, ['config']);
      const turns = toTurns(call, options.mediaAsText);
      if (!turns)
        return { failure: { code: 'input-unsupported', message: `A history needs ${TOOL_HISTORY_RULE}.` } };
      // With one seed, the trials of a sample would be copies of each other.
      const seed = config.seed === undefined ? undefined : config.seed + call.trialIndex;
      const reply = await client.ask(turns, { ...config, seed }, call.signal);
      if (reply.failure || typeof reply.output !== 'string' || !config.outputFormat) return reply;
      return { ...reply, output: structuredOutput(reply.output, config.outputFormat) };
    },
  };
}
