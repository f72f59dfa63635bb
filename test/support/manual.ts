// Takes examples from the manual's pages, and runs them.
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import MarkdownIt from 'markdown-it';
import { expect } from 'vitest';
import { Child } from './child.js';
import { CLI } from './cli.js';
import { writeFiles } from './files.js';

export const tokensOf = (page) => new MarkdownIt().parse(readFileSync(page, 'utf8'), {});

export const blocksOf = (page, language) =>
  tokensOf(page)
    .filter(({ type, info }) => type === 'fence' && info === language)
    .map(({ content }) => content);

/** The commands of a page's `console` blocks, each with the output shown under it. */
export const transcriptOf = (page) =>
  blocksOf(page, 'console')
    .flatMap((block) => block.split(/^\$ /m).slice(1))
    .map((step) => step.trim().split('\n'))
    .map(([command, ...lines]) => ({ command, shown: lines.join('\n') }));

/** Replaces placeholders in one pass. */
export const filled = (text, values) =>
  text.replace(
    new RegExp(Object.keys(values).join('|').replaceAll('.', '\\.'), 'g'),
    (placeholder) => values[placeholder],
  );

/** A project that has evalmesh installed. */
export function project(files = {}) {
  const cwd = writeFiles({ 'package.json': {}, ...files });
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(resolve('.'), join(cwd, 'node_modules/evalmesh'));
  return cwd;
}

// `npx` is a function, since npm takes longer than the commands.
const PRELUDE = 'evalmesh() { "$NODE" "$CLI" "$@"; }\nnpx() { test "$1" = evalmesh; "$@"; }';

/** Runs a script that stops at its first failure. */
export function shell(cwd, script, variables = {}) {
  const env = { NODE: process.execPath, CLI, EVALMESH_SERVER: undefined, ...variables };
  return execa('sh', ['-ec', `${PRELUDE}\n${script}`], { cwd, env, reject: false });
}

export async function follow(cwd, script, variables = {}) {
  const { exitCode, stdout, stderr } = await shell(cwd, script, variables);
  expect(exitCode, stdout + stderr).toBe(0);
  return stdout;
}

/** Starts a command that goes on until the test ends. */
export function start(cwd, command, ready, variables = {}) {
  const script = `cd "$0"; exec env ${command.replace(/^evalmesh /, '"$NODE" "$CLI" ')}`;
  return new Child(['sh', '-c', script, cwd], ready, { NODE: process.execPath, CLI, ...variables }).start();
}
