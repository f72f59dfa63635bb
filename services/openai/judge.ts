import type { Judge } from '../../schemas/calls.js';
import { asText } from '../../schemas/json.js';
import { REASONING_TAGS } from '../../schemas/reasoning.js';
import { createValidator } from '../../schemas/validate.js';
import { describe } from '../common/options.js';
import { createClient } from './client.js';
import { narrowed } from './hosts.js';
import { JudgeConfig, type OpenAiJudgeOptions } from './options.js';
import { verdictSchema } from './verdict-schema.js';

const configs = createValidator(JudgeConfig);

export function createOpenAiJudge(options: OpenAiJudgeOptions = {}): Judge {
  // Only the Core can tell the judge's own tags from those that it quotes from the judged text.
  const client = createClient(options, 'chat', [...REASONING_TAGS]);
  return {
    ...describe(options, {
      registryId: 'judge:openai',
      capabilities: {
        ...client.capabilities,
        refuses: client.host.limits.effort ? ['loose-schemas', 'effort'] : ['loose-schemas'],
        additions: ['limits'],
      },
      schemas: { config: narrowed(JudgeConfig, client.host) },
      fingerprintFacets: client.facets,
    }),
    async invoke(call) {
      const { model, effort, system, prompt, config } = call;
      const turns = [
        { role: 'system', content: [system] },
        { role: 'user', content: [prompt] },
      ].filter(({ content }) => content[0]);
      const settings = { ...configs.parse(config, ['config']), model, effort };
      const { trace, output, ...rest } = await client.ask(turns, settings, call, verdictSchema(call));
      const reply = { ...rest, output: output && asText(output) };
      if (!trace) return reply;
      // A judge has no trace. The Core keeps its whole text, and reads the verdict after one closed block.
      const reasoning = trace.reasoning.replaceAll('</think>', '<\\/think>');
      return { ...reply, output: `<think>${reasoning}</think>\n${reply.output ?? ''}` };
    },
  };
}
