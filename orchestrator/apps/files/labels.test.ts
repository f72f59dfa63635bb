import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeFiles } from '../../../test/support/files.js';
import { xlsxOf } from '../../../test/support/tables.js';
import { readLabel } from '../../platform/labels/scale.js';
import { readLabels } from './labels.js';

const read = async (name, content) =>
  (await readLabels(join(writeFiles({ [name]: content }), name))).map(({ itemId, value }) => [
    itemId,
    value.toLowerCase(),
  ]);

test.each([
  ['plain.csv', 'itemId,output,label\nia,"two\nlines",true\nib,x,\n'],
  [
    'windows.csv',
    Buffer.from('Round 1;;\r\n\r\nITEMID;output;Label\r\nia;café;TRUE\r\n;;\r\nib;x\r\n', 'latin1'),
  ],
  ['unicode.txt', Buffer.from('\uFEFFlabel\tnote\titem_id\r\ntrue\t好\tia\r\n\t\tib\r\n', 'utf16le')],
  [
    'sheet.xlsx',
    xlsxOf({
      Labels: [
        ['itemId', 'output', 'label'],
        ['ia', 'x', { type: 'b', value: 1 }],
        ['ib', 'y'],
      ],
    }),
  ],
  ['lines.jsonl', '{"itemId":"ia","label":true}\r\n\r\n{"itemId":"ib","label":null}'],
])('reads %s', async (name, content) => {
  expect(await read(name, content)).toEqual([
    ['ia', 'true'],
    ['ib', ''],
  ]);
});

test('refuses a decimal comma that splits its cell, and a file without the column', async () => {
  await expect(read('a.csv', 'itemId,label\nia,1\nib,0,5\n')).rejects.toThrow(
    'a.csv:3: has text in column 3',
  );
  await expect(read('a.csv', 'itemId,score\nia,1\n')).rejects.toThrow('needs exactly one "label"');
});

test('reads a label as people type it, and nothing that could mean two things', () => {
  const passes = { valueType: 'boolean', direction: 'higher-is-better' };
  const grade = { valueType: 'numeric', direction: 'higher-is-better', scale: { min: 1, max: 5000 } };
  expect([' Yes', 'WAHR', 'fail', '0.0'].map((text) => readLabel(text, passes, []))).toEqual([1, 1, 0, 0]);
  expect(['4', '3,5', '2.50'].map((text) => readLabel(text, grade, []))).toEqual([4, 3.5, 2.5]);
  const toxic = { ...passes, direction: 'lower-is-better' };
  for (const [text, metric] of [
    ['0.5', passes],
    ['pass', toxic],
    ['1,000', grade],
    ['0', grade],
    ['yes', grade],
  ])
    expect(() => readLabel(text, metric, [])).toThrow('is not on the scale');
});
