import type { Judge } from '../../schemas/calls.js';
import { createValidator } from '../../schemas/validate.js';
import { describe } from '../common/options.js';
import { createClient } from './client.js';
import { capabilities } from './executor.js';
import { JudgeConfig, type OpenAiJudgeOptions } from './options.js';

const configs = createValidator(JudgeConfig);

export function createOpenAiJudge(options: OpenAiJudgeOptions = {}): Judge {
  const client = createClient(options, 'chat');
  return {
    ...describe(options, {
      registryId: 'judge:openai',
      capabilities,
      schemas: { config: JudgeConfig },
      fingerprintFacets: client.facets,
    }),
    invoke({ model, effort, system, prompt, config, signal }) {
      const messages = [
        { role: 'system', content: system },
        { role: 'user', content: prompt },
      ].filter(({ content }) => content);
      return client.ask(messages, { ...configs.parse(config, ['config']), model, effort }, signal);
    },
  };
}
