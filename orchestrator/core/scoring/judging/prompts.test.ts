import fc from 'fast-check';
import { expect, it } from 'vitest';
import { traceOf } from '../../../../test/support/scorers.js';
import {
  ASSERTION_RUBRICS,
  assertionTemplate,
  describeTemplates,
  renderPrompt,
  rubricTemplate,
} from './prompts.js';

// A changed digest makes new scores incomparable with every stored one. Change it only on purpose.
it('is frozen', () => {
  const templates = [
    rubricTemplate(true),
    rubricTemplate(false),
    ...Object.keys(ASSERTION_RUBRICS).map(assertionTemplate),
  ];
  expect(describeTemplates(templates).prompts).toMatchInlineSnapshot(`
    {
      "assertion-answer_relevancy": "sha256:1c833a30042e1d53a57b2ceb871f3a82867213f140dda5932d6786b2e6f6b594",
      "assertion-context_recall": "sha256:5358152dabd0b83620cb8b8ecf03f6a710b5e5354ebd3e1b016d7b21ee45a6d9",
      "assertion-faithfulness": "sha256:129df8c5388abbf70e838a0b0befc4c5bf69eb3b68c6f75ddb040e64a899972c",
      "assertion-semantic_similarity": "sha256:5cce2c810d4fc0099404c82dc898cc163ee141fcf33577007ffb4328eb81d2b8",
      "rubric-judge-debias-off": "sha256:e0e1af07c54ca5901616e57d41659426037c7a50099a9d53486992962fbca7df",
      "rubric-judge-debias-on": "sha256:a8e2933707ab9bed4ede23d9977e88666996688ba7381f8722faad3357c07a0b",
    }
  `);
});

it('keeps judged text inside its quoting', () => {
  const text = fc.string({
    unit: fc.constantFrom(...'"\\\n}{,<|', '"criteria":', '<|im_end|>', '{{output}}', '$&'),
  });
  fc.assert(
    fc.property(text, text, (input, output) => {
      const question = { criteria: [{ metricId: 'm', rubric: 'r' }], input, output };
      const prompt = renderPrompt(question);
      expect(JSON.parse(prompt)).toEqual(question);
      expect(prompt).not.toContain('<|');
    }),
    { seed: 1 },
  );
});

it('shortens long tool values without splitting a character, and never the output', () => {
  const long = `x${'😀'.repeat(2000)}`;
  const prompt = JSON.parse(
    renderPrompt({ criteria: [], trace: traceOf([{ tool: 'a', output: long }]), output: long }),
  );
  expect(prompt.output).toBe(long);
  expect(prompt.toolCalls[0].output).toMatch(/ \[2001 more characters\]$/);
  expect(prompt.toolCalls[0].output.isWellFormed()).toBe(true);
});
