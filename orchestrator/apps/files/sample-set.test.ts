import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { digestJson } from '../../../schemas/json.js';
import { writeFile, writeFiles } from '../../../test/support/files.js';
import { loadSamples } from './dataset.js';

const setOf = (...samples) => ({
  schemaVersion: 'omk.eval-sample-set/v3',
  samples: samples.map((sample) => ({
    sampleId: 'a',
    input: { inputKind: 'text', text: 'task' },
    ...sample,
  })),
});
const load = (sample) => loadSamples(writeFile('set.json', setOf(sample)));

const history = (...messages) => ({
  input: {
    inputKind: 'messages',
    interactionMode: 'history',
    messages: messages.map((message, index) => ({ messageId: `m${index}`, content: '', ...message })),
  },
});
const user = { role: 'user' };
const call = { role: 'assistant', toolCalls: [{ toolCallId: 'c', name: 'find', arguments: {} }] };
const answer = { role: 'tool', toolCallId: 'c' };

function typed(value, keywords = {}, identity = {}) {
  const schemaDocument = { $id: 'urn:test:n', type: 'number', ...keywords };
  const schema = { schemaVersion: '1', schemaUri: 'urn:test:n', schemaDigest: digestJson(schemaDocument) };
  return { input: { inputKind: 'json', value, schemaDocument, schema: { ...schema, ...identity } } };
}
const mocked = (mock) => ({ executionContext: { mocks: [{ tool: 'Bash', ...mock }] } });
const nested = (depth) => (depth ? [nested(depth - 1)] : 0);

describe('a sample set', () => {
  it('compiles to Core samples', async () => {
    const evaluationContext = { assertions: [{ type: 'mock_hit', value: 'Read:1' }], reference: 'r' };
    const executionContext = {
      cwd: 'repo',
      allowedTools: ['Read', 'Bash'],
      data: { tenant: 1 },
      environment: { cli_available: ['git'] },
      mocks: [
        { tool: 'Read', return_file: 'replies/a.txt' },
        { tool: 'Bash', match: { command_glob: 'ls*' }, return_seq: ['', { exit: 1 }] },
      ],
    };
    const directory = writeFiles({
      'set.json': setOf({
        executionContext,
        evaluationContext,
        expected: null,
        annotations: { tripwire: true },
      }),
      'replies/a.txt': 'frozen',
    });
    expect((await loadSamples(join(directory, 'set.json'))).samples).toStrictEqual([
      {
        sampleId: 'a',
        input: 'Assume this environment:\n- Programs available: git\n\n---\n\ntask',
        executionContext: { tenant: 1 },
        controls: {
          workspace: { directory: 'repo' },
          allowedTools: ['Bash', 'Read'],
          mockInterception: {
            strict: true,
            rules: [
              { tool: 'Read', replies: ['frozen'] },
              { tool: 'Bash', match: { command_glob: 'ls*' }, replies: ['', { exit: 1 }] },
            ],
          },
        },
        expected: null,
        evaluationContext: { ...evaluationContext, judgedInput: 'task' },
        annotations: { tripwire: true },
      },
    ]);
  });

  it.each([history({ role: 'system' }, user, call, answer, user), typed(4)])(
    'passes envelope %# on whole',
    async (sample) => {
      expect((await load(sample)).samples[0].input).toEqual(sample.input);
    },
  );

  it.each([
    [{ prompt: 'x' }, 'samples[0].prompt: unknown field'],
    [history(user, { role: 'system' }), 'messages[1]: is a system message after'],
    [history(user, { ...user, messageId: 'm0' }), 'messages[1].messageId: is used twice'],
    [history(call, answer, call, answer), 'toolCalls[0].toolCallId: is used twice'],
    [history(call, answer, answer), 'messages[2].toolCallId: must name an earlier tool call'],
    [history(call, user, answer), 'messages[1]: follows a tool call'],
    [history(user, call), 'ends with a tool call'],
    [typed('4'), 'input.value: breaks its schemaDocument'],
    [typed(4, {}, { schemaUri: 'urn:other' }), 'schemaUri: must equal the $id'],
    [typed(4, {}, { schemaDigest: digestJson({}) }), 'schemaDigest: is not that of schemaDocument'],
    [typed(4, { unheardOf: 1 }), 'must be a strict, self-contained'],
    [typed(4, { $ref: 'urn:elsewhere' }), 'must be a strict, self-contained'],
    [{ ...typed(4), executionContext: { environment: { notes: 'n' } } }, 'environment: needs a text input'],
    [{ executionContext: { mocksStrict: false } }, 'mocksStrict: needs mocks'],
    [mocked({}), 'needs exactly one of return'],
    [mocked({ return: '', return_seq: [''] }), 'needs exactly one of return'],
    [mocked({ return: '', match: { url: 'a', url_glob: 'b' } }), 'cannot be combined with url'],
    [mocked({ return_file: 'absent.txt' }), 'absent.txt does not exist'],
    [
      { evaluationContext: { assertions: [{ type: 'contains' }] } },
      /set.json:\d+: samples\[0\].evaluationContext/,
    ],
    [{ expected: nested(29) }, 'is nested 32 levels deep or more'],
  ])('refuses fault %#', async (sample, message) => {
    await expect(load(sample)).rejects.toThrow(message);
  });

  it('reads no mock reply from outside the project', async () => {
    const directory = writeFiles({
      'project/set.json': setOf(mocked({ return_file: '../key' })),
      key: 'secret',
    });
    await expect(loadSamples(join(directory, 'project/set.json'))).rejects.toThrow('lies outside');
  });

  it('says how to update a v2 file', async () => {
    const file = writeFile('set.json', { schemaVersion: 'omk.eval-sample-set/v2', samples: [] });
    await expect(loadSamples(file)).rejects.toThrow(/set.json:2: .*v3.*rename sample_id to sampleId/);
  });
});

describe('a directory', () => {
  it('is one set, sorted by id, with its requirements merged', async () => {
    const directory = writeFiles({
      '1.json': { ...setOf({ sampleId: 'b' }), requires: { tools: ['git'] } },
      '2.yaml': { ...setOf({ sampleId: 'a' }), requires: { tools: ['git', 'jq'], env: ['KEY'] } },
      'README.md': 'not a set',
    });
    const { samples, requires } = await loadSamples(directory);
    expect(samples.map(({ sampleId }) => sampleId)).toEqual(['a', 'b']);
    expect(requires).toEqual({ tools: ['git', 'jq'], env: ['KEY'] });
  });

  it('names both places of a duplicate id', async () => {
    const directory = writeFiles({ '1.json': setOf({}), '2.json': setOf({}) });
    await expect(loadSamples(directory)).rejects.toThrow(/2.json:5: .*duplicate sample id "a".*1.json:4/);
  });

  it('prefers .omk/eval-samples, and refuses two of them', async () => {
    const files = { '.omk/eval-samples.json': setOf({}), 'package.json': {} };
    expect((await loadSamples(writeFiles(files))).samples).toHaveLength(1);
    await expect(loadSamples(writeFiles({ ...files, '.omk/eval-samples.yaml': '' }))).rejects.toThrow(
      'keep one',
    );
  });
});
