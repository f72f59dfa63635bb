import { expect, it } from 'vitest';
import { fillPrompt } from './prompt.js';

const chat = [{ content: 'Hi', role: 'user' }];

it.each([
  ['{{input.chat}}', chat],
  ['{{input.chat}}\n', chat],
  ['Read {{input.chat}}', `Read ${JSON.stringify(chat)}`],
])('fills in %j with a conversation', (content, input) => {
  const variant = { template: true, artifact: { name: 'p', kind: 'prompt', content }, executor: {} };
  expect(fillPrompt(variant, { sampleId: '1', input: { chat } }).input).toEqual(input);
});
