import type { Executor } from '../../schemas/calls.js';
import { TOOL_HISTORY_RULE } from '../../schemas/history.js';
import { createValidator } from '../../schemas/validate.js';
import { structuredOutput } from '../common/model.js';
import { describe, textRefusals } from '../common/options.js';
import { createClient } from './client.js';
import { narrowed } from './hosts.js';
import { toTurns } from './messages.js';
import { addedFields, ModelConfig, type OpenAiOptions } from './options.js';

const configs = createValidator(ModelConfig);

export function createOpenAiExecutor(options: OpenAiOptions = {}): Executor {
  const client = createClient(options, options.api ?? 'responses');
  return {
    ...describe(options, {
      registryId: 'executor:openai',
      capabilities: {
        // The trace, which holds the reasoning, is not declared, so that no evaluator can read it.
        ...client.capabilities,
        inputKinds: ['text', 'json', 'messages'],
        refuses: [...textRefusals(options), 'irregular-histories', 'loose-schemas'],
        additions: [
          ...(options.mediaAsText ? [] : ['images']),
          'tool-histories',
          'limits',
          ...Object.keys(addedFields).map((field) => `config.${field}`),
        ],
      },
      schemas: { config: narrowed(ModelConfig, client.host) },
      fingerprintFacets: client.facets,
    }),
    async execute(call) {
      const config = configs.parse(call.config, ['config']);
      const turns = toTurns(call, options.mediaAsText);
      if (!turns)
        return { failure: { code: 'input-unsupported', message: `A history needs ${TOOL_HISTORY_RULE}.` } };
      // With one seed, the trials of a sample would be copies of each other.
      const seed = config.seed === undefined ? undefined : config.seed + call.trialIndex;
      const reply = await client.ask(turns, { ...config, seed }, call);
      if (reply.failure || typeof reply.output !== 'string' || !config.outputFormat) return reply;
      return { ...reply, output: structuredOutput(reply.output, config.outputFormat) };
    },
  };
}
