import type { Executor } from '../../schemas/calls.js';
import { HISTORY_RULE } from '../../schemas/history.js';
import { createValidator } from '../../schemas/validate.js';
import { structuredOutput } from '../common/model.js';
import { describe, textRefusals } from '../common/options.js';
import { createClient } from './client.js';
import { toMessages } from './messages.js';
import { ModelConfig, type OpenAiOptions } from './options.js';

const configs = createValidator(ModelConfig);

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
      },
      schemas: { config: ModelConfig },
      fingerprintFacets: client.facets,
    }),
    async execute(call) {
      const config = configs.parse(call.config, ['config']);
      const messages = toMessages(call);
      if (!messages)
        return { failure: { code: 'input-unsupported', message: `A history needs ${HISTORY_RULE}.` } };
      const reply = await client.ask(messages, config, call.signal);
      if (reply.failure || reply.output === undefined || !config.outputFormat) return reply;
      return { ...reply, output: structuredOutput(reply.output) };
    },
  };
}
