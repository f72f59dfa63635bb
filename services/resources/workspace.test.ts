import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { tarOf } from '../../test/support/tar.js';
import { createPrivateDirectory, unpackWorkspace } from './workspace.js';

async function scratch() {
  const directory = await createPrivateDirectory();
  onTestFinished(directory.remove);
  return directory.path;
}

test('a private directory is closed to others, and is removed', async () => {
  const { path, remove } = await createPrivateDirectory();
  expect(statSync(path).mode & 0o777).toBe(0o700);
  await remove();
  expect(existsSync(path)).toBe(false);
});

test('unpacks files with their execute bit', async () => {
  const root = await scratch();
  await unpackWorkspace(tarOf({ path: 'bin/run', content: 'text', mode: 0o755 }), root);
  expect(readFileSync(join(root, 'bin/run'), 'utf8')).toBe('text');
  expect(statSync(join(root, 'bin/run')).mode & 0o100).toBe(0o100);
});

test('unpacks an empty workspace', async () => {
  const root = await scratch();
  await unpackWorkspace(tarOf(), join(root, 'copy'));
  expect(readdirSync(join(root, 'copy'))).toEqual([]);
});

test.each([
  ['a parent path', () => tarOf({ path: '../outside' })],
  ['a buried parent path', () => tarOf({ path: 'a/../../outside' })],
  ['an absolute path', (root) => tarOf({ path: join(root, 'outside') })],
  [
    'a symbolic link',
    () => tarOf({ path: 'up', type: 'SymbolicLink', linkpath: '..' }, { path: 'up/outside' }),
  ],
  ['a hard link', () => tarOf({ path: 'link', type: 'Link', linkpath: '../outside' })],
  ['a pipe', () => tarOf({ path: 'pipe', type: 'FIFO' })],
  ['a file that is cut short', () => tarOf({ path: 'a', content: 'x'.repeat(2000) }).subarray(0, 1024)],
  ['something else', () => Buffer.from('not an archive')],
])('refuses %s', async (_, archive) => {
  const root = await scratch();
  await expect(unpackWorkspace(archive(root), join(root, 'copy'))).rejects.toMatchObject({
    code: 'workspace-invalid',
  });
  expect(readdirSync(root)).toEqual(['copy']);
});
