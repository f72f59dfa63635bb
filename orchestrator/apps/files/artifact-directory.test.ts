import { chmodSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { afterEach, expect, it, vi } from 'vitest';
import { writeArtifact } from '../../../services/resources/artifact.js';
import { writeFiles } from '../../../test/support/files.js';
import { sealFiles } from '../../core/plan/artifact-files.js';
import { readArtifactDirectory } from './artifact-directory.js';

const skill = { name: 's', kind: 'skill', source: 'file-path', content: null, locator: 'here' };
const bytes = Buffer.from([0x89, 0, 0xff]);
const takesFiles = { registryId: 'e', version: '1', capabilities: { additions: ['artifact-files'] } };
const takesText = { registryId: 'e', version: '1' };

afterEach(() => vi.unstubAllEnvs());

it('gives an executor the same bytes and execute bits, wherever the directory was', async () => {
  const files = { 'SKILL.md': 'Run it.', 'bin/run': '\uFEFF#!/bin/sh\r\n', 'logo.png': bytes };
  const [one, other] = [writeFiles(files), writeFiles(files)].map((root) => {
    chmodSync(join(root, 'bin/run'), 0o755);
    return readArtifactDirectory({ ...skill, locator: root }, root, []).artifact;
  });
  expect(one).toEqual(other);
  const copy = join(writeFiles(), 'copy');
  await writeArtifact(sealFiles(one, {}, takesFiles, []), copy);
  for (const [path, content] of Object.entries(files))
    expect(readFileSync(join(copy, path))).toEqual(Buffer.from(content));
  expect(['bin/run', 'logo.png'].map((path) => statSync(join(copy, path)).mode & 0o100)).toEqual([0o100, 0]);
});

it('leaves out gold, secrets and the data directory, under whatever name', () => {
  vi.stubEnv('HOUSE_TOKEN', 'planted-0123456789abcdef');
  const rows = '{"input":"2+2","expected":"4"}\n';
  const root = writeFiles({
    'SKILL.md': 'Add.',
    'notes.md': 'Keys start with -----BEGIN PRIVATE KEY----- and go in .env',
    'rows.jsonl': rows,
    'old/rows.txt': rows,
    'old/rows.jsonl': `${rows.trim()}\r\n{"input":"2+3","expected":"5"}`,
    'rows.jsonl.bak': `{"input":"2+3","expected":"5"}\n${rows}`,
    'own/rows.jsonl': '{"input":"1+1","expected":"2"}\n',
    'todo.md': '## TODO: subtract\n\nRun it: on 2 samples first.\nThen stop.',
    'set.yaml': 'schemaVersion: omk.eval-sample-set/v3',
    '.env': 'A=1',
    'conf/auth.json': '{}',
    deploy: `-----BEGIN OPENSSH PRIVATE KEY-----\n${'A'.repeat(64)}`,
    'call.sh': 'curl -u planted-0123456789abcdef',
    'runs/keys/a': '',
    'runs/nats/jetstream/a': '',
  });
  symlinkSync('.env', join(root, 'settings'));
  const { artifact, leftOut } = readArtifactDirectory(skill, root, [join(root, 'rows.jsonl')]);
  expect(artifact.files.map(({ path }) => path)).toEqual(['notes.md', 'own/rows.jsonl', 'todo.md']);
  expect(
    leftOut
      .map((file) => relative(root, file))
      .sort()
      .join(' '),
  ).toBe(
    '.env call.sh conf/auth.json deploy old/rows.jsonl old/rows.txt rows.jsonl rows.jsonl.bak runs set.yaml settings',
  );
});

it('refuses a directory that cannot be sent as it is', () => {
  vi.stubEnv('HOUSE_TOKEN', 'planted-0123456789abcdef');
  const read = (root) => () => readArtifactDirectory(skill, root, []);
  expect(read(writeFiles({ 'skill.txt': 'a' }))).toThrow('has no SKILL.md');
  expect(read(writeFiles({ 'SKILL.md': 'planted-0123456789abcdef' }))).toThrow(
    'holds gold answers or a secret',
  );
  expect(read(writeFiles({ 'SKILL.md': 'a', big: Buffer.alloc(2 ** 23) }))).toThrow('holds over 8 MiB');
  const linked = writeFiles({ 'SKILL.md': 'a' });
  symlinkSync(writeFiles({ a: 'a' }), join(linked, 'out'));
  expect(read(linked)).toThrow('is a link that leaves');
});

it('is one text for an executor that takes no files, and is refused if it cannot be', () => {
  const seal = (files, variant = {}) =>
    sealFiles({ ...skill, content: 'Start.', files }, variant, takesText, []);
  const file = { path: 'a/b.md', content: 'More.' };
  expect(seal([file])).toEqual({ ...skill, content: 'Start.\n\n<file path="a/b.md">\nMore.\n</file>' });
  expect(() => seal([{ ...file, base64: true }])).toThrow('holds a/b.md, which is not text');
  expect(() => seal([file], { template: true })).toThrow('cannot be a template');
  for (const path of ['a', 'a/b.md', 'SKILL.md'])
    expect(() => seal([file, { path, content: '' }])).toThrow(`"${path}" is taken`);
});

it.each(['../a', '/a', 'a/../../b', 'a//b', 'a/', '.', '', 'a\\b'])(
  'writes no file to "%s"',
  async (path) => {
    const artifact = { ...skill, content: '', files: [{ path, content: '' }] };
    await expect(writeArtifact(artifact, join(writeFiles(), 'a'))).rejects.toThrow('a relative path');
  },
);
