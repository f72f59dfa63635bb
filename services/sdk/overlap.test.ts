// Calls that overlap in one service must not spoil each other's answers.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { attach, callOf, startSdk } from '../../test/support/services.js';

const IDENTITY = { registryId: 'shared', version: '1', capabilities: { maxInFlight: 8 } };
const TEXTS = Array.from({ length: 24 }, (_, index) => `text ${index}`);

const KINDS = {
  executor: { method: 'execute', read: ({ output }) => output.text ?? output },
  evaluator: { method: 'evaluate', read: ({ results }) => results[0].value },
  judge: { method: 'invoke', read: ({ output }) => output },
};

/** Each writes a call's text into something that all calls share, and gives the reply. */
const WRITERS = [
  ['executor', 'reply', (shared, output) => Object.assign(shared, { output })],
  ['executor', 'output', (shared, text) => ({ output: Object.assign(shared, { text }) })],
  ['evaluator', 'reply', (shared, value) => Object.assign(shared, { results: [{ metricId: 'm', value }] })],
  [
    'evaluator',
    'result',
    (shared, value) => ({ results: [Object.assign(shared, { metricId: 'm', value })] }),
  ],
  ['judge', 'reply', (shared, output) => Object.assign(shared, { output })],
];

/** Each text's answer or failure code, from eight calls at a time. */
async function answersOf(kind, handle) {
  const { method, read } = KINDS[kind];
  const running = await startSdk({ ...IDENTITY, [method]: ({ idempotencyKey }) => handle(idempotencyKey) });
  const proxy = (await attach([running])).resolve(kind, IDENTITY, []);
  const fields = {
    bindings: {},
    model: '',
    system: '',
    prompt: '',
    promptId: '',
    promptHash: '',
    metricIds: [],
  };
  const answers = [];
  const queue = TEXTS.entries();
  const work = async () => {
    for (const [at, idempotencyKey] of queue) {
      const reply = await proxy[method](callOf(0, { ...fields, idempotencyKey }));
      answers[at] = reply.failure?.code ?? read(reply);
    }
  };
  await Promise.all(Array.from({ length: 8 }, work));
  return answers;
}

const pause = (text) => sleep(5 + ((TEXTS.indexOf(text) * 7) % 11));

describe.each(WRITERS)('an %s that reuses its %s', (kind, _part, write) => {
  it('gives each call its own answer if it does not wait', async () => {
    const shared = {};
    expect(await answersOf(kind, (text) => write(shared, text))).toEqual(TEXTS);
    expect(await answersOf(kind, async (text) => write(shared, text))).toEqual(TEXTS);
  });

  it("never gives a call another's answer if it waits", async () => {
    const [early, late] = [{}, {}];
    let together: Promise<unknown> | undefined;
    for (const handle of [
      (text) => {
        const reply = write(early, text);
        return pause(text).then(() => reply);
      },
      async (text) => {
        together ??= sleep(5).then(() => (together = undefined));
        await together;
        return write(late, text);
      },
    ]) {
      const answers = await answersOf(kind, handle);
      expect(answers).toContain('reply-shared');
      expect(answers.filter((answer, at) => answer !== TEXTS[at] && answer !== 'reply-shared')).toEqual([]);
    }
  });
});

it('lets calls share what does not change', async () => {
  const usage = { inputTokens: 1 };
  const labels = [{ text: 'even' }, { text: 'odd' }];
  const frozen = Object.freeze({ output: 'same' });
  const after = (make) => (text) => pause(text).then(() => make(TEXTS.indexOf(text)));
  expect(
    await answersOf(
      'executor',
      after((at) => ({ output: labels[at % 2], usage })),
    ),
  ).toEqual(TEXTS.map((_, at) => labels[at % 2].text));
  expect(
    await answersOf(
      'executor',
      after(() => frozen),
    ),
  ).toEqual(TEXTS.map(() => 'same'));
});
