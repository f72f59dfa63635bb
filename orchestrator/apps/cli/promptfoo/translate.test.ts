import { existsSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { formatPath } from '../../../../schemas/errors.js';
import { writeFiles } from '../../../../test/support/files.js';
import { splitList } from './csv-tests.js';
import { filesOf } from './project.js';
import { translate } from './translate.js';

function translated(config, files = {}) {
  const whole = {
    prompts: ['{{q}}'],
    providers: ['openai:chat:m'],
    tests: [{ vars: { q: 'a' } }],
    ...config,
  };
  const folder = writeFiles({ 'config.yaml': stringify(whole), ...files });
  return { folder, ...translate(join(folder, 'config.yaml'), join(folder, 'out')) };
}

const expectations = ({ samples }) => samples.map((sample) => sample.evaluationContext.promptfoo);
const asserting = (...assert) => ({ tests: [{ vars: { q: 'a' }, assert }] });
const http = (config) => ({
  providers: [{ id: 'http://localhost/ask', config: { method: 'POST', ...config } }],
});

describe('rows', () => {
  it('merge defaultTest, multiply by lists of texts, and keep answers from the executor', () => {
    const result = translated({
      prompts: ['{{ q }} in {{tone}}'],
      defaultTest: {
        vars: { tone: 'dry' },
        threshold: 0.5,
        assert: [{ type: 'not-contains', value: '{{gold}}' }],
      },
      tests: [
        { vars: { q: ['a', 'b'], gold: 'G', numbers: [1, 2] }, assert: [{ type: 'is-json', weight: 2 }] },
      ],
    });
    expect(result.samples.map(({ input }) => input)).toEqual([
      { q: 'a', tone: 'dry' },
      { q: 'b', tone: 'dry' },
    ]);
    expect(result.variants.list[0].prompt).toBe('{{input.q}} in {{input.tone}}');
    expect(expectations(result)[1]).toEqual({
      threshold: 0.5,
      assert: [
        { type: 'contains', not: true, value: 'G' },
        { type: 'is-json', weight: 2 },
      ],
    });
  });

  it('take assertions from the columns of a CSV file', () => {
    const csv =
      'q,__expected1,__expected2\na,Paris: yes,"not-icontains-any: x, y"\nb,levenshtein(2): z,\nc,similar:d,';
    const result = translated({ tests: 'file://t.csv' }, { 't.csv': csv });
    expect(expectations(result).map(({ assert }) => assert)).toEqual([
      [
        { type: 'equals', value: 'Paris: yes' },
        { type: 'icontains-any', not: true, value: ['x', 'y'] },
      ],
      [{ type: 'levenshtein', value: 'z', threshold: 2 }],
    ]);
    expect(result.losses.map(({ line, message }) => `${line}: ${message}`).sort()).toEqual([
      '4: "similar" has no counterpart (the assertion)',
      '4: would have no assertion left (the test)',
    ]);
  });

  it('read back any quoted list', () => {
    const quoted = (items) => items.map((item) => `"${item.replace(/["\\]/g, '\\$&')}"`).join(', ');
    fc.assert(
      fc.property(fc.array(fc.string()), (items) => void expect(splitList(quoted(items))).toEqual(items)),
      { seed: 1 },
    );
  });
});

it.each([
  ['{{q | upper}}!', 'A!'],
  ['{{missing}}{{q}}', 'a'],
  ['{q} is {{q}}', '{q} is a'],
  ['No variable', 'No variable'],
  ['[{"role": "user", "content": "{{q}}"}]', [{ role: 'user', content: 'a' }]],
])('fills in %s at the import', (prompt, value) => {
  const { samples, variants } = translated({ prompts: [prompt] });
  expect(variants.list[0].prompt).toBe('{{input.prompt-1}}');
  expect(samples[0].input).toEqual({ 'prompt-1': value });
});

it.each([
  [{ prompts: ['{{ range(3) }}'] }, 'prompts[0]: calls a function'],
  [{ prompts: ['{{ env.HOME }}'] }, 'prompts[0]: reads the environment'],
  [{ prompts: ['{{ q | random }}'] }, 'prompts[0]: uses the filter "random"'],
  [{ prompts: ['{% include "other.txt" %}'] }, "prompts[0]: uses Nunjucks' Include"],
  [{ prompts: ['file://make.py:prompt'] }, 'prompts[0]: comes from code'],
  [{ prompts: ['[{"role": "assistant", "content": "a"}]'] }, 'prompts[0]: has messages that cannot be sent'],
  [{ providers: ['anthropic:messages:m'] }, 'providers[0]: is a provider of the kind "anthropic"'],
  [
    { providers: [{ id: 'openai:m', config: { tools: [] } }] },
    'providers[0].config.tools: has no counterpart',
  ],
  [http({ body: 'q={{q}}' }), 'providers[0].config.body: is not JSON'],
  [http({ body: ['{{q}}'], headers: { 'X-Key': '{{q}}' } }), 'headers.X-Key: takes a credential'],
  [{ tests: [{ providerOutput: 'a' }] }, 'tests[0].providerOutput: has no counterpart'],
  [{ tests: ['file://absent.csv'] }, 'tests[0]: names no file'],
  [{ derivedMetrics: [] }, 'derivedMetrics: has no counterpart'],
  [asserting({ type: 'regex', value: '(' }), 'value: is no valid regular expression'],
  [asserting({ type: 'contains', value: '{{missing}}' }), 'value: must be text that is not empty'],
  [asserting({ type: 'javascript', value: 'output ===' }), 'value: is not valid JavaScript'],
  [asserting({ type: 'javascript', value: 'context.logProbs' }), 'value: reads context.logProbs'],
])('lists %j with its place', (config, message) => {
  const { losses } = translated(config);
  expect(losses.map((loss) => `${formatPath(loss.path)}: ${loss.message}`).join('\n')).toContain(message);
  expect(losses[0].line).toBeGreaterThan(0);
});

it('runs no script', () => {
  const code = "require('node:fs').writeFileSync(__dirname + '/ran', '')";
  const { folder, losses } = translated(asserting({ type: 'javascript', value: 'file://a.cjs' }), {
    'a.cjs': code,
  });
  expect(losses).toEqual([]);
  expect(existsSync(join(folder, 'ran'))).toBe(false);
});

it('copies no credential', () => {
  const result = translated({
    env: { OPENAI_API_KEY: 'hidden-1' },
    providers: [
      'openai:m',
      {
        id: 'http://localhost/ask?key=hidden-2',
        config: {
          method: 'POST',
          headers: { Cookie: 'hidden-3' },
          body: { q: '{{prompt}}', token: 'hidden-4' },
        },
      },
    ],
    ...asserting({
      type: 'llm-rubric',
      value: 'Kind',
      provider: { id: 'openai:g', config: { apiKey: 'hidden-5' } },
    }),
  });
  expect(JSON.stringify(filesOf(result))).not.toContain('hidden');
  expect([...result.variables.withheld.values()].map(({ value }) => value).sort()).toEqual(
    [1, 2, 3, 4, 5].map((count) => `hidden-${count}`),
  );
});

it('lets a score leave 0 to 1 only where the config could make it', () => {
  const rubric = { type: 'llm-rubric', value: 'Kind' };
  expect(translated(asserting(rubric)).isUnbounded).toBe(false);
  expect(translated(asserting({ ...rubric, rubricPrompt: 'Give {{output}} up to 3.' })).isUnbounded).toBe(
    true,
  );
});

it('prices the models that a cost assertion is about', () => {
  const { variants } = translated({
    providers: ['openai:gpt-4o'],
    ...asserting({ type: 'cost', threshold: 1 }),
  });
  expect(variants.services[0].prices['gpt-4o'].output).toBeGreaterThan(0);
});
