// Configs that between them use all that the import translates.
import { stringify } from 'yaml';
import { ANSWERS } from '../../support/promptfoo.js';

const config = (fields) => ({ 'promptfooconfig.yaml': stringify(fields, { aliasDuplicateObjects: false }) });

const TEXTS = [
  ...ANSWERS,
  'PARIS, France',
  'café',
  'cafe\u0301',
  '[1, 2]',
  '```json\n{"rank": 2, "city": "}"}\n```',
  'so {a: 1, // note\n b: "http://x"} it is',
  'a {b} c',
  '{"rank": 1,}',
  '{{ x',
  'null',
];

/** Each assertion on each text, with and without `not-`. */
const onEachText = (assertions) => ({
  prompts: ['{{text}}'],
  providers: ['echo'],
  defaultTest: { vars: { text: TEXTS, city: 'Paris' } },
  tests: assertions
    .flatMap((each) => [each, { ...each, type: `not-${each.type}` }])
    .map((each) => ({ assert: [each] })),
});

const schema = {
  type: 'object',
  required: ['mail'],
  properties: { mail: { type: 'string', format: 'email' } },
};
const questions = ['one', 'two "quoted"', 'three\nlines', 'a & b', '{{city}}', 'six\n'];
const paris = [{ type: 'contains', value: 'Paris' }];

export const CONFIGS = {
  'text assertions': {
    ...config(
      onEachText([
        ...['Paris', '{{ city | upper }}', "It's", 'café', 4].map((value) => ({ type: 'contains', value })),
        { type: 'icontains', value: 'file://word.txt' },
        { type: 'contains-all', value: 'Paris, "is the"' },
        { type: 'contains-any', value: ['{{city}}', 4] },
        { type: 'icontains-all', value: ['PARIS', 'capital'] },
        { type: 'icontains-any', value: 'lyon,nice' },
        ...['Paris', 'paris', 4, '4.0', [1, 2]].map((value) => ({ type: 'equals', value })),
        { type: 'starts-with', value: 'Paris' },
        { type: 'regex', value: '^[a-z]+$' },
        { type: 'levenshtein', value: 'Paris', threshold: 1 },
        { type: 'word-count', value: 1 },
        { type: 'word-count', value: { min: 2, max: 4 } },
        { type: 'is-json' },
        { type: 'is-json', value: schema },
        { type: 'contains-json' },
        { type: 'contains-json', value: 'file://schema.json' },
        { type: 'latency', threshold: 600_000 },
      ]),
    ),
    'word.txt': 'pAris\n',
    'schema.json': schema,
  },

  JavaScript: {
    ...config(
      onEachText(
        [
          { value: 'output.includes(context.vars.city);' },
          { value: 'output.length / 20', threshold: 0.5 },
          { value: 'JSON.parse(output).rank === 1' },
          { value: 'const words = output.split(";"); words[0].length > "{{city}};".length' },
          {
            value: 'leak = output.length\nreturn { pass: leak > 5, score: 0.4, reason: "" }',
            threshold: 0.9,
          },
          { value: 'output.length > 5 ? { pass: true } : output' },
          { value: 'context.prompt.length > 6' },
          { value: 'output > 6', transform: 'output.length' },
          { value: 'output.rank > 0', transform: 'JSON.parse(output)' },
          { value: 'file://checks.cjs:longer', config: { than: 7 } },
          { value: 'file://check.mjs' },
        ].map((each) => ({ type: 'javascript', ...each })),
      ),
    ),
    'checks.cjs': 'module.exports = { longer: (output, { config }) => output.length > config.than };',
    'check.mjs': 'export default async (output) => ({ pass: /^P/.test(output), score: 2, reason: "ok" });',
  },

  Python: {
    ...config({
      prompts: ['{{text}}'],
      providers: ['echo'],
      defaultTest: { vars: { text: ['Paris', '{"rank": 1}'], city: 'Paris' } },
      tests: [
        { value: "context['vars']['city'] in output" },
        { value: 'json.loads(output)["rank"]', type: 'not-python' },
        { value: 'print("noise")\nif len(output) > 5:\n  return "0.5"\nreturn "False"\n' },
        { value: '{"pass_": True, "score": len(output) / 10, "reason": "x"}', threshold: 0.7 },
        { value: 'file://check.py' },
        { value: 'output == "PARIS"', transform: 'file://check.py:upper' },
      ].map((each) => ({ assert: [{ type: 'python', ...each }] })),
    }),
    'check.py':
      'from limit import LIMIT\ndef get_assert(output, context):\n    return len(output) > LIMIT\ndef upper(output, context):\n    return output.upper()\n',
    'limit.py': 'LIMIT = 5\n',
  },

  'weights, sets and rubrics': config({
    prompts: ['Q: {{question}}'],
    providers: ['openai:chat:small', { id: 'openai:gpt-4.1', transform: 'output.trim()' }],
    defaultTest: {
      vars: { question: questions, city: 'Paris' },
      assert: [{ type: 'icontains', value: 'paris', weight: 2, metric: 'city' }],
    },
    tests: [
      { assert: [{ type: 'is-json', weight: 0, metric: 'form' }] },
      { threshold: 0.6, assert: [{ type: 'llm-rubric', value: 'Names {{city}}', metric: 'city' }] },
      { options: { disableDefaultAsserts: true } },
      {
        options: { disableDefaultAsserts: true, provider: 'openai:chat:grader' },
        assert: [{ type: 'not-llm-rubric', value: 'Is rude', threshold: 0.7 }],
      },
      {
        options: { transform: 'output.toUpperCase()', prefix: 'Now {{city}}. ', suffix: '!' },
        assert: [
          {
            type: 'assert-set',
            threshold: 0.3,
            weight: 3,
            assert: [...paris, { $ref: '#/assertionTemplates/loud' }],
          },
        ],
      },
      {
        options: {
          rubricPrompt: [{ role: 'user', content: '<Output>{{ output }}</Output> {{rubric}} {{city}}' }],
        },
        assert: [
          {
            type: 'llm-rubric',
            value: 'Is short',
            provider: { id: 'openai:chat:other', config: { temperature: 1 } },
          },
        ],
      },
    ],
    assertionTemplates: { loud: { type: 'contains', value: 'PARIS', metric: 'form' } },
  }),

  'prompts and providers': {
    ...config({
      prompts: [
        'file://prompts.txt',
        'file://chat.json',
        'file://chat.yaml',
        'more/*',
        {
          raw: '{% for tag in tags %}{{ tag.name | title }},{% endfor %}{{ missing }}{question} {{question}}',
          label: 'loop',
        },
      ],
      providers: [
        'openai:gpt-5-mini',
        'openai:responses:gpt-4.1',
        { id: 'openai:chat:passing', config: { passthrough: { temperature: 0.5, max_tokens: 70 } } },
        { id: 'openai:chat:gpt-6-sol', config: { max_tokens: 77, top_p: 0.5, reasoning_effort: 'none' } },
        {
          id: 'openai:chat:gpt-6-sol',
          label: 'thinks',
          config: { max_tokens: 78, top_p: 0.5, temperature: 1 },
        },
        { id: 'openai:gpt-6-sol', config: { reasoning_effort: 'none' } },
        {
          'openai:chat:local': {
            config: { apiBaseUrl: '{{env.APP_URL}}/v1', max_tokens: 50, stop: ['END'], seed: 7, top_p: 0.5 },
          },
        },
      ],
      defaultTest: { vars: { city: 'file://city.txt', tags: [{ name: 'old town' }] }, assert: paris },
      tests: [{ vars: { question: questions } }],
    }),
    'prompts.txt': 'First: {{question}}\n---\nSecond: {{ question }} in {{city}}\n',
    'chat.json': [
      { role: 'system', content: 'You know {{city}}.' },
      { role: 'user', content: '{{question}}' },
    ],
    'chat.yaml':
      '- role: user\n  content: Hello\n- role: assistant\n  content: Hi\n- role: user\n  content: "{{question}}"\n',
    'city.txt': ' Lyon\n',
    'more/third.txt': 'Third: {{question}}',
  },

  'test files and scenarios': {
    ...config({
      prompts: ['{{question}} {{tone}}'],
      providers: ['openai:chat:a', 'openai:chat:b', 'openai:chat:c'],
      defaultTest: 'file://default.yaml',
      tests: ['file://tests.csv', 'file://more/tests.yaml', 'file://tests.jsonl'],
      scenarios: [
        {
          config: [{ vars: { tone: 'dry' } }, { vars: { tone: ['warm', 'cold'] }, assert: paris }],
          tests: [{ vars: { question: 'Where?' }, assert: [{ type: 'not-is-json' }] }],
        },
      ],
    }),
    'default.yaml': stringify({ vars: { tone: 'plain' }, assert: [{ type: 'not-equals', value: '4.0' }] }),
    'tests.csv': [
      'question,__expected1,__expected2,__threshold,__metric,__suffix',
      'a,paris,,,,',
      'b,contains: Paris,not-icontains:lyon,0.6,city,',
      'c,"contains-any: Lyon, ""is the""",,,,Be brief',
      'd,fn: output.length > 10,grade: Is polite,,,',
      'e,levenshtein(2):Paris,,,,',
      'f,is-json,,,,',
      'g,python: len(output) < 10,,,,',
      'h,,,,,',
    ].join('\n'),
    'more/tests.yaml': stringify([{ vars: 'vars.yaml', assert: paris }]),
    'more/vars.yaml': 'question: From a file\n',
    'tests.jsonl': `${JSON.stringify({ vars: { question: 3 }, assert: paris })}\n`,
  },

  'HTTP providers': config({
    prompts: ['Q: {{question}}', '[{"role": "user", "content": "{{question}}"}]'],
    providers: [
      { method: 'POST', body: { ask: '{{prompt}}', n: 1 }, transformResponse: 'json.data.replies[0].text' },
      {
        method: 'PUT',
        headers: { 'X-Api-Key': '{{ env.APP_KEY }}', 'Content-Type': 'application/json' },
        body: { ask: ['{{question | trim}}'], city: '{{city}}' },
        transformResponse: '(json) => ({ output: json.data.replies[0].text.toUpperCase() })',
      },
      { method: 'GET', queryParams: { q: '{{prompt}}', fixed: 'a b' } },
      {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: '{"q": {{ prompt | dump }}}',
        transformResponse: 'text',
      },
    ].map((settings, at) => ({
      id: 'http',
      label: `app${at}`,
      config: { url: `{{env.APP_URL}}/ask/${at ? '{{city}}' : 'x'}`, ...settings },
    })),
    defaultTest: { vars: { city: 'Le Mans' }, assert: [{ type: 'icontains', value: 'paris' }] },
    tests: [{ vars: { question: questions } }],
  }),
};
