import { gzipSync } from 'node:zlib';
import { stringify } from 'csv-stringify/sync';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { writeFile } from '../../../test/support/files.js';
import { loadSamples, readDataset } from './dataset.js';

const load = (name, content, options?) => loadSamples(writeFile(name, content), options);
const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');

const clean = [
  { sampleId: '1234567890123456789', input: 'Prix “net”, en €?', expected: 'café' },
  { sampleId: '2', input: 'b', expected: 'c' },
];
const table = [['id', 'input', 'expected'], ...clean.map(Object.values)];
const csv = stringify(table);
const objects = clean.map((row) => JSON.stringify(row).replace(/"(\d+)"/, '$1'));
const cp1252 = (text) =>
  Buffer.from(text.replace('“', '\x93').replace('”', '\x94').replace('€', '\x80'), 'latin1');
const [header, ...body] = table;
const indexed = (name) => stringify(table.map((row, at) => [at ? at - 1 : name, ...row]));

it.each([
  ['a.jsonl', objects.join('\n')],
  ['a.jsonl.gz', Buffer.concat(objects.map((line) => gzipSync(`${line}\n`)))],
  ['A.CSV.GZ', gzipSync(`Title\n${csv}`)],
  ['a.json.gz', gzipSync(`[${objects}]`)],
  ['a.json', `{"name": "t", "keywords": ["k"], "examples": [${objects}]}`],
  ['a.json', `{"samples": [${objects}]}`],
  ['a.json', `{"train": [{"input": 1}], "test": [${objects}]}`, { rowsKey: 'test' }],
  ['a.yaml', `tests:\n- ${objects.join('\n- ')}`],
  ['a.csv', indexed('')],
  ['a.csv', indexed('Unnamed: 0')],
  ['a.csv', stringify(table.map((row, at) => ['', at ? at - 1 : '', ...row]))],
  ['a.csv', indexed('').replace('\n0', '\nfirst'), { columns: { input: 'input' } }],
  ['a.csv', stringify(body), { header }],
  ['a.csv', `\n${stringify(body, { delimiter: ';' })}`, { header }],
  ['a.tsv.gz', gzipSync(stringify(body, { delimiter: '\t' })), { header }],
  ['a.csv', utf16(stringify(table, { delimiter: '\t' }))],
  ['a.jsonl.gz', gzipSync(utf16(objects.join('\r\n')).swap16())],
  ['a.csv', cp1252(csv), { encoding: 'windows-1252' }],
  ['a.json', cp1252(`[${objects}]`), { encoding: 'cp1252' }],
  ['a.csv', `\ufeff${csv}`, { encoding: 'windows-1252' }],
])('reads form %# (%s) like the clean file', async (name, content, options?) => {
  expect(await load(name, content, options)).toEqual({ samples: clean });
});

it('decodes a character that two chunks share', async () => {
  const bytes = Buffer.concat([Buffer.from('input\na'), Buffer.alloc(200_000, '93fa', 'hex')]);
  const { samples } = await load('a.csv', bytes, { encoding: 'shift_jis' });
  expect(samples[0].input).toBe(`a${'日'.repeat(100_000)}`);
});

it('builds an input from several columns of a file with no header', async () => {
  const { samples } = await load('a.csv', 'Which?,A,B,B\n', {
    header: ['question', 'A', 'B', 'answer'],
    columns: { input: ['question', 'A', 'B'] },
  });
  expect(samples).toMatchObject([{ input: { question: 'Which?', A: 'A', B: 'B' }, expected: 'B' }]);
});

it('keeps every digit of a long id, cluster and annotation', async () => {
  await fc.assert(
    fc.asyncProperty(fc.bigInt({ min: 2n ** 53n, max: 2n ** 64n }), async (id) => {
      const row = `{"id": ${id}, "input": "${id}", "user": -${id}, "more": {"ids": [${id}, 1]}}`;
      expect((await load('a.jsonl', row, { columns: { cluster: 'user' } })).samples).toEqual([
        {
          sampleId: `${id}`,
          input: `${id}`,
          analysis: { cluster: `-${id}` },
          annotations: { more: { ids: [`${id}`, 1] } },
        },
      ]);
    }),
    { seed: 1, numRuns: 20 },
  );
});

it('lists the keys beside the rows as ignored', async () => {
  const reader = readDataset(writeFile('a.json', { prefix: 'Q:', rows: [{ input: 1 }] }));
  for await (const _ of reader.samples);
  expect(reader.ignoredColumns).toEqual(['prefix']);
});

it.each([
  ['a.csv', cp1252(csv), /a.csv:2: is not UTF-8.*dataset.encoding/],
  ['a.csv.gz', gzipSync(cp1252(csv)), 'a.csv.gz:2: is not UTF-8'],
  ['a.csv', utf16(csv).subarray(0, -1), 'a.csv: is not UTF-16LE'],
  ['a.csv', csv, 'dataset.encoding: is no known encoding', { encoding: 'ansi' }],
  ['a.csv.gz', gzipSync(csv).subarray(0, -9), 'a.csv.gz: is not a whole gzip file'],
  ['a.csv.gz', csv, 'remove ".gz" from its name'],
  ['a.xlsx.gz', gzipSync(''), 'unpack it to a .xlsx file'],
  ['a.csv', stringify(body), /a.csv:1: has no input column.*dataset.header/],
  ['a.csv', stringify(body), /a.csv:1: has no column "q".*dataset.header/, { columns: { input: 'q' } }],
  ['a.csv', csv, 'a.csv:1: is a header', { header: ['id', 'question', 'answer'] }],
  ['a.csv', 'a,b,c', 'a.csv:1: has text in column 3', { header: ['input', 'answer'] }],
  ['a.csv', ',input\nParis,a', 'a.csv:2: has text in column 1'],
  ['a.csv', csv, 'dataset.sheet: does not apply to a .csv file', { sheet: 'a' }],
  ['a.json', { a: clean, b: clean }, 'has lists under "a", "b"; name one in dataset.rowsKey'],
  ['a.json', { test: clean }, 'did you mean "test"?', { rowsKey: 'tests' }],
  ['a.json', { input: 'a' }, 'a.json: holds no list of rows'],
  ['a.json', { rows: clean, assert: ['x'] }, 'assert: holds criteria that would never be scored'],
  ['a.json', { samples: [{ sampleId: 'a', input: { inputKind: 'json' } }] }, 'schemaVersion'],
  ['a.yaml', 'rows:\n- input: a\n- input: b\n  oops: c', 'a.yaml:4: rows[1].oops: unknown column'],
  ['a.yaml', 'rows:\n- {input: a, answer: 3.10}', 'rows[0].answer: is read as a number'],
  ['a.jsonl', '{"input": 1, "answer": 12345678901234567890}', 'a.jsonl:1: answer: is an integer past 2^53'],
])('names the place and cause of fault %# (%s)', async (name, content, message, options?) => {
  await expect(load(name, content, options)).rejects.toThrow(message);
});

describe('a packed file', () => {
  const packed = (mebibytes, fill) =>
    Buffer.concat(Array(mebibytes).fill(gzipSync(Buffer.alloc(2 ** 20, fill))));

  it.each([
    ['a.csv.gz', 100, '\n', 'unpacks to over 500 times its size'],
    ['a.jsonl.gz', 33, 'a', 'a.jsonl.gz:1: is longer than 32 MiB'],
    ['a.yaml.gz', 17, ' ', 'is larger than 16 MiB'],
  ])('%s is held to the limits once unpacked', async (name, mebibytes, fill, message) => {
    await expect(load(name, packed(mebibytes, fill))).rejects.toThrow(message);
  });
});
