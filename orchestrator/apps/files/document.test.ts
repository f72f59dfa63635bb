import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { InputError } from '../../../schemas/errors.js';
import { canonicalJson } from '../../../schemas/json.js';
import { writeFile } from '../../../test/support/files.js';
import { readDocument } from './document.js';
import { parseJsonText } from './json-text.js';
import { parseYamlText } from './yaml-text.js';

const read = (name, content) => readDocument(writeFile(name, content));
const bomb = (item) =>
  `a0: &a0 {k: xxxxxxxx}\n${Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} ${item(`*a${n}`)}`).join('\n')}`;

describe('readDocument', () => {
  it.each([
    ['a.json', '{"a": 1,\n "b": {"c": 1,\n "\\u0063": 2}}', 'duplicate-key', 3],
    ['a.yaml', 'a: 1\nb: 2\n"a": 3', 'duplicate-key', 3],
    ['a.json', '[1,\n9007199254740993]', 'unsafe-integer', 2],
    ['a.yaml', 'a: 1\nb: -9007199254740993', 'unsafe-integer', 2],
    ['a.json', '[1e999]', 'not-finite', 1],
    ['a.yaml', 'a: .nan', 'not-finite', 1],
    ['a.json', '{\n"a": "\\ud800"}', 'lone-surrogate', 2],
    ['a.yaml', '"\\udc00": 1', 'lone-surrogate', 1],
    ['a.json', '['.repeat(100_000), 'too-deep', 1],
    ['a.yaml', `${'['.repeat(200)}${']'.repeat(200)}`, 'too-deep', 1],
    ['a.yaml', 'a: &a\n  b: *a', 'cycle', 2],
    ['a.yaml', bomb((alias) => `[${alias}, ${alias}]`), 'alias-bomb', expect.any(Number)],
    ['a.yaml', bomb((alias) => `{<<: [${alias}, ${alias}]}`), 'alias-bomb', expect.any(Number)],
    ['a.yaml', 'id: 007', 'invalid-value', 1],
    ['a.yaml', 'a: !!binary aGk=', 'invalid-syntax', 1],
    ['a.yaml', 'a: 1\n---\nb: 2', 'invalid-syntax', 2],
    ['a.json', '{"a": 1,\n}', 'invalid-syntax', 2],
    ['a.json', Buffer.from('[\n"caf\xe9"]', 'latin1'), 'invalid-encoding', 2],
    ['a.json', Buffer.from('\ufeff"\ud800"', 'utf16le'), 'invalid-encoding', undefined],
  ])('refuses case %# (%s)', async (name, content, reasonCode, line) => {
    await expect(read(name, content)).rejects.toMatchObject({ issues: [{ reasonCode, line }] });
  });

  it('lets many samples share an anchor, and merges mappings', async () => {
    const { value } = await read('a.yaml', `- &a {x: 1, y: 1}\n${'- {y: 2, <<: *a}\n'.repeat(500)}`);
    expect(value[500]).toEqual({ x: 1, y: 2 });
  });

  it('keeps NUL, `__proto__`, and the words that older YAML read as booleans', async () => {
    const { value } = await read('a.yaml', '__proto__: "a\\0b"\ncountry: NO\nday: 2020-01-02');
    expect(JSON.stringify(value)).toBe('{"__proto__":"a\\u0000b","country":"NO","day":"2020-01-02"}');
  });

  it.each([
    ['a.yaml', 'skip:\n  b: 1\nlist:\n  - a: 1\n  - a: 2\n    b: 3'],
    ['a.json', '{"skip":\n  {"b": 1},\n"list": [\n  {"a": 1},\n  {"a": 2,\n   "b": 3}]}'],
  ])('finds the line of a path, or of its nearest parent, in %s', async (name, content) => {
    const document = await read(name, content);
    const paths = [['list', 1, 'b'], ['list', 1, 'absent'], ['list']];
    const error = document.locate(
      new InputError(paths.map((path) => ({ path, reasonCode: 'x', message: 'm' }))),
    );
    expect(error.issues.map(({ line }) => line)).toEqual([6, 5, 3]);
    expect(error.message).toContain(`${name}:6: list[1].b: m`);
  });

  it('reads back any JSON value, written either way', () => {
    const values = fc.jsonValue().filter((value) => !/\d{16}/.test(JSON.stringify(value)));
    fc.assert(
      fc.property(values, (value) => {
        expect(canonicalJson(parseJsonText(JSON.stringify(value), 'f'))).toBe(canonicalJson(value));
        expect(canonicalJson(parseYamlText(stringify(value), 'f').value)).toBe(canonicalJson(value));
      }),
      { seed: 1, numRuns: 200 },
    );
  });
});
