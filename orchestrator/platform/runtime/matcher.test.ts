import { setTimeout } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { execa } from 'execa';
import { expect, it, onTestFinished, vi } from 'vitest';
import { createMatcher } from './matcher.js';

const BAD = '^(a+)+$';
const TRAP = `${'a'.repeat(64)}!`;
const matcher = createMatcher();

it('answers each of many jobs with its own result', async () => {
  const numbers = Array.from({ length: 2000 }, (_, n) => n);
  const results = numbers.map((n) =>
    n % 3 ? matcher.regex('[02468]$', 'g', String(n)) : matcher.schema({ multipleOf: 2 }, n),
  );
  expect(await Promise.all(results)).toEqual(numbers.map((n) => n % 2 === 0));
});

it('answers innocent jobs before the pathological ones that they queued behind', async () => {
  const finished = [];
  const jobs = [
    matcher.regex(BAD, '', TRAP),
    matcher.schema({ pattern: BAD }, TRAP),
    matcher.regex(BAD, '', TRAP),
    matcher.regex(BAD, '', 'aaa'),
    matcher.regex('b', '', 'a'),
  ];
  await Promise.all(jobs.map(async (job) => finished.push(await job)));
  expect(finished).toEqual([false, true, 'timeout', 'timeout', 'timeout']);
});

it('works off a backlog of one pathological pattern, and still answers its harmless texts', async () => {
  // At the whole allowance each, these would outlast the test.
  const texts = Array.from({ length: 200 }, (_, n) => (n % 50 ? TRAP + n : 'aa'));
  const results = await Promise.all(texts.map((text) => matcher.regex(BAD, '', text)));
  expect(results).toEqual(texts.map((text) => text === 'aa' || 'timeout'));
}, 60_000);

it('keeps apart two schemas with one $id', async () => {
  const results = ['string', 'number'].map((type) => matcher.schema({ $id: 'urn:same:id', type }, 1));
  expect(await Promise.all(results)).toEqual([false, true]);
});

it.each([{ type: 'nonsense' }, { $async: true, type: 'string' }])(
  'rejects the schema %j alone, and answers the jobs around it',
  async (schema) => {
    const jobs = [matcher.regex('a', '', 'a'), matcher.schema(schema, null), matcher.schema({}, null)];
    expect(await Promise.all(jobs.map((job) => job.catch(() => 'rejected')))).toEqual([
      true,
      'rejected',
      true,
    ]);
  },
);

it('gives a pattern its whole allowance back while other patterns still keep the thread busy', async () => {
  const sent = vi.spyOn(Worker.prototype, 'postMessage');
  onTestFinished(() => sent.mockRestore());
  const [first, ...others] = [BAD, `${BAD}|b`, `${BAD}|c`].map((source) => matcher.regex(source, '', TRAP));
  await first;
  await Promise.all([matcher.regex(BAD, '', TRAP), ...others]);
  expect(sent.mock.calls.flat(2).filter(({ hasOverrun }) => hasOverrun)).toEqual([]);
});

const inChild = (body) =>
  execa(process.execPath, [
    '--import',
    'tsx',
    '--input-type=module',
    '-e',
    `import { createMatcher } from './orchestrator/platform/runtime/matcher.ts'; const matcher = createMatcher(); ${body}`,
  ]);

it('holds the process open only while it has work', async () => {
  const { stdout } = await inChild(
    `console.log(await matcher.regex('a', '', 'a'), await matcher.regex('${BAD}', '', '${TRAP}'))`,
  );
  expect(stdout).toBe('true timeout');
});

it('does not fail a slow but honest job for the time that it was denied the processor', async () => {
  const child = inChild(`
    // Find a text that takes this machine just too long for the quick thread.
    let text = 'a!';
    for (let spent = 0; spent < 25_000; ) {
      text = 'a' + text;
      const before = process.cpuUsage();
      /${BAD}/.test(text);
      spent = process.cpuUsage(before).user;
    }
    await matcher.regex('${BAD}', '', '${TRAP}');
    console.error('ready');
    console.log(await matcher.regex('${BAD}', '', text + '!'.repeat(2000)));`);
  let running = true;
  child.stderr.once('data', async () => {
    for (let pauses = 0; running && pauses < 3; pauses++) {
      await setTimeout(20);
      child.kill('SIGSTOP');
      await setTimeout(450);
      child.kill('SIGCONT');
    }
  });
  const { stdout } = await child.finally(() => {
    running = false;
  });
  expect(stdout).toBe('false');
});
