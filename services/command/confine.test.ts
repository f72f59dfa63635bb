import { realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { writeFiles } from '../../test/support/files.js';
import { callOf } from '../../test/support/services.js';
import { createCommandExecutor } from './command.js';

// It answers with those of the project's files that it can read, and with what lies where it starts.
const SCRIPT = `
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { canRead } from './reader.mjs';
const { schemaVersion, trial } = JSON.parse(fs.readFileSync(0, 'utf8'));
fs.writeFileSync(tmpdir() + '/evalmesh-scratch', '');
const hasScratch = canRead(tmpdir() + '/evalmesh-scratch');
fs.rmSync(tmpdir() + '/evalmesh-scratch');
const read = trial.input.filter((name) => canRead(new URL(name, import.meta.url)));
const value = { read, hasScratch, startsEmpty: fs.readdirSync('.').length === 0 };
const output = schemaVersion.includes('custom') ? { value, classification: 'public' } : value;
console.log(JSON.stringify({ schemaVersion, resultStatus: 'completed', output }));`;

const READER = `
import { readFileSync } from 'node:fs';
export function canRead(file) { try { return !!readFileSync(file); } catch { return false; } }`;

const NAMES = ['samples.csv', 'link.csv', 'data/journal', 'prompt.txt'];

function executorOf(options, { knowsGold = false } = {}) {
  const files = { 'samples.csv': '', 'data/journal': '', 'prompt.txt': '' };
  const baseDirectory = realpathSync(writeFiles({ ...files, 'run.mjs': SCRIPT, 'reader.mjs': READER }));
  symlinkSync('samples.csv', join(baseDirectory, 'link.csv'));
  const gold = knowsGold ? ['samples.csv', 'data'].map((name) => join(baseDirectory, name)) : undefined;
  const program = { executablePath: 'node', arguments: ['run.mjs'], ...options };
  return { ...createCommandExecutor(program, { baseDirectory, gold }), baseDirectory };
}

async function ask(executor) {
  const session = executor.execute ? executor : await executor.openSession(callOf(NAMES));
  const reply = await session.execute(callOf(NAMES));
  await session.close?.();
  return reply.output ?? reply.failure;
}

function pretend(name, value) {
  const actual = Object.getOwnPropertyDescriptor(process, name);
  Object.defineProperty(process, name, { value });
  onTestFinished(() => void Object.defineProperty(process, name, actual));
}

describe.runIf(process.platform === 'linux').each(['custom-executor', 'subprocess-command'])(
  '%s',
  (protocol) => {
    it('reads all but the gold, where that is known', async () => {
      const executor = executorOf({ protocol, readable: ['.'] }, { knowsGold: true });
      expect(await ask(executor)).toMatchObject({ read: ['prompt.txt'], hasScratch: true });
    });

    it('otherwise reads only its own files, and what it is given', async () => {
      expect(await ask(executorOf({ protocol }))).toMatchObject({ read: [], hasScratch: true });
      expect((await ask(executorOf({ protocol, readable: ['prompt.txt'] }))).read).toEqual(['prompt.txt']);
    });

    it('is refused where it cannot be confined, unless it is trusted', async () => {
      pretend('arch', 'mips');
      expect(() => executorOf({ protocol })).toThrow(
        /cannot keep the program from reading gold.*unconfined: true/,
      );
      expect(await ask(executorOf({ protocol, unconfined: true }))).toMatchObject({
        read: NAMES,
        startsEmpty: true,
      });
    });
  },
);

it('starts in an empty directory on other systems', async () => {
  pretend('platform', 'darwin');
  expect((await ask(executorOf({ protocol: 'subprocess-command' }))).startsEmpty).toBe(true);
});

it('notices an edit of a module that the script imports', async () => {
  const executor = executorOf({});
  writeFileSync(join(executor.baseDirectory, 'reader.mjs'), `${READER}\n`);
  expect((await ask(executor)).code).toBe('OMK_CUSTOM_EXECUTOR_IDENTITY_CHANGED');
});
