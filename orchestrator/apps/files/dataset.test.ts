import { stringify } from 'csv-stringify/sync';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { writeFile } from '../../../test/support/files.js';
import { loadSamples } from './dataset.js';

const load = (name, content, columns?) => loadSamples(writeFile(name, content), { columns });

describe('rows as people save them', () => {
  const clean = [
    { sampleId: '007', input: 'Café, "two"\nlines', expected: '1e3' },
    { sampleId: '2', input: 'a;b', expected: 'TRUE' },
  ];
  const csv = 'sampleId,input,expected\n007,"Café, ""two""\nlines",1e3\n2,a;b,TRUE\n';
  const jsonl = clean.map((row) => JSON.stringify(row)).join('\n');
  const yaml =
    '- id: "007"\n  input: |-\n    Café, "two"\n    lines\n  expected: "1e3"\n- {id: 2, input: a;b, expected: "TRUE"}\n';
  const fromWindows = (text) => `\ufeff\r\n${text.replaceAll('\n', '\r\n')}\r\n\r\n`;

  it.each([
    ['a.csv', csv],
    ['A.CSV', fromWindows(csv)],
    ['a.csv', csv.replaceAll('\n', '\r')],
    ['a.csv', 'sep=;\nID;Input;EXPECTED;\n007;"Café, ""two""\nlines";1e3;\n;;;\n2;"a;b";TRUE;\n'],
    ['a.csv', `My 5" tests,,\n# exported, today\n\n${csv}`],
    ['a.csv', `Question\n\n${csv}`],
    ['a.csv', `Prompt,,\n${csv}`],
    ['a.csv', 'Sample ID, Question, Answer\n007, "Café, ""two""\nlines", 1e3\n  \n2, a;b, TRUE'],
    ['a.tsv', 'expected\tid\tinput\n1e3\t007\t"Café, ""two""\nlines"\nTRUE\t2\ta;b\n'],
    ['a.jsonl', jsonl],
    ['a.jsonl', fromWindows(jsonl.replaceAll('"input"', '"INPUT"').replace('\n', '\n \n'))],
    ['a.json', clean],
    ['a.yaml', yaml],
    ['a.yml', fromWindows(yaml.replace('input', 'Input'))],
  ])('reads form %# (%s) like the clean file', async (name, content) => {
    expect(await load(name, content)).toEqual({ samples: clean });
  });

  it('reads back any text that a CSV writer wrote', async () => {
    const cell = fc
      .string({ unit: fc.constantFrom(...'ab ,;"\n\t\0é😀'), minLength: 1 })
      .filter((text) => text.trim() !== '');
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.tuple(cell, cell), { minLength: 1 }),
        fc.constantFrom(',', ';'),
        async (rows, delimiter) => {
          const table = [['id', 'input', 'expected'], ...rows.map((row, index) => [index, ...row])];
          const { samples } = await load('a.csv', stringify(table, { delimiter }));
          expect(samples.map(({ input, expected }) => [input, expected])).toEqual(rows);
        },
      ),
      { seed: 1, numRuns: 50 },
    );
  });

  it('takes a blank answer in YAML for none', async () => {
    expect((await load('a.yaml', '- input: a\n  expected:\n')).samples).toEqual([
      { sampleId: '1', numbered: true, input: 'a' },
    ]);
  });

  it('numbers rows that have no id, leaves an empty answer out, and keeps bare quotes between tabs', async () => {
    const { samples } = await load('a.tsv', 'input\texpected\na 5" pipe, cut\t\n\nb\tc\nd\t ');
    expect(samples).toEqual([
      { sampleId: '1', numbered: true, input: 'a 5" pipe, cut' },
      { sampleId: '2', numbered: true, input: 'b', expected: 'c' },
      { sampleId: '3', numbered: true, input: 'd' },
    ]);
  });

  it.each([
    ['a.csv', 'input,expected\n"a\r\nb",1\nx,y,z', 'a.csv:4: has text in column 3'],
    ['a.csv', 'input,expected\nx', "a.csv:2: has 1 of the header's 2 cells"],
    ['a.csv', 'input,expected\na,1\n"b,2\nc,3', 'a.csv:3: opens a quote that never closes'],
    ['a.csv', 'input,expected\n"b,2\nc "d" e,3', 'a.csv:2: has a stray quote'],
    ['a.tsv', 'input\texpected\n"b\t2\nc "d" e\t3', 'a.tsv:2: opens a quote that runs into later rows'],
    ['a.tsv', 'input\texpected\nx\t"Go\ny\tz\nw\thome."', 'a.tsv:2: opens a quote that runs into later rows'],
    ['a.tsv', 'input\texpected\nx\ty\n"Go\t1\nhome"\t2', 'a.tsv:3: opens a quote that runs into later rows'],
    ['a.tsv', 'id\tinput\tanswer\n1\t"\ta\n2\t"\tb', 'a.tsv:2: opens a quote that runs into later rows'],
    ['a.tsv', 'input\n"Go\nhome."', 'a.tsv:2: opens a quote that runs into later rows'],
    ['a.jsonl', '{"id": 12e34, "input": 1}', 'a.jsonl:1: id: must hold an id'],
    ['a.csv', 'input,expected\na,1\ninput,expected', 'a.csv:3: repeats the header'],
    ['a.csv', 'input,expected\na,1\n\ufeffInput,Expected', 'a.csv:3: repeats the header'],
    ['a.csv', 'input,expected\n,1', 'a.csv:2: input: is empty'],
    ['a.csv', 'input,Input\na,b', 'a.csv:1: Input: "input" and "Input" would both fill input'],
    ['a.csv', 'input,answer,ground_truth\na,b,c', 'would both fill expected'],
    ['a.csv', 'text,label\nwhy,question', 'a.csv:1: has no input column among "text", "label"'],
    ['a.csv', 'input,context\na,b', /a.csv:1: context: unknown column.*dataset.columns/],
    ['a.csv', 'input,expected\n', 'a.csv: holds no samples'],
    ['a.csv', Buffer.from('input\nok\ncaf\xe9', 'latin1'), 'a.csv:3: is not UTF-8'],
    [
      'a.jsonl',
      '{"input": 1}\n\n{"input": 1, "expcted": 2}',
      'a.jsonl:3: expcted: unknown column; did you mean',
    ],
    ['a.jsonl', '{"id": 1, "input": 1}\n{"input": 2}', 'a.jsonl:2: some rows have an id'],
    ['a.jsonl', '{"input": 1}\n{"input": 12345678901234567890}', 'a.jsonl:2: input: is an integer past 2^53'],
    ['a.jsonl', '{"input": 1}\n{"input": "cut', 'a.jsonl:2: is not valid JSON'],
    ['a.yaml', '- input: a\n- input: b\n  oops: c', 'a.yaml:3: [1].oops: unknown column'],
    ['a.json', [{ input: { inputKind: 'text', text: 'a' } }], 'belongs in a sample set'],
    ['a.yaml', '- input: a\n\texpected: b', 'a.yaml:2: is not valid YAML: tabs cannot indent'],
    ['a.jsonl', '[\n{"input": 1}]', 'rename the file to .json'],
    ['a.xls', 'PK', 'save it as .jsonl, .csv'],
  ])('names the place and cause of fault %# (%s)', async (name, content, message) => {
    await expect(load(name, content)).rejects.toThrow(message);
  });
});

it('reads the line breaks and tabs that a spreadsheet quotes between tabs', async () => {
  const { samples } = await load('a.tsv', 'input\texpected\t\t\nx\t"{\n\ta\n}"\t\t\n"b\nc"\t"d\te"\t\t\n');
  expect(samples.map(({ input, expected }) => [input, expected])).toEqual([
    ['x', '{\n\ta\n}'],
    ['b\nc', 'd\te'],
  ]);
});

describe('a YAML number that would not stay as typed', () => {
  const set =
    'schemaVersion: omk.eval-sample-set/v3\nsamples:\n- {sampleId: a, input: {inputKind: text, text: t}';

  it.each([
    ['- {input: a, answer: 2.70}', '[0].answer'],
    ['- {input: +3161234}', '[0].input'],
    ['- {id: 12e3, input: a}', '[0].id'],
    ['- {input: {colours: [0x1F]}}', '[0].input.colours[0]'],
    ['- {input: 0.12345678901234567890}', '[0].input'],
    ['- {notes: &v 1.0, input: *v}', '[0].input'],
    ['- {<<: {input: 1.0}}', '[0].input'],
    ['- {input: a, evaluationContext: {release: 1.10}}', '[0].evaluationContext.release'],
    ['- {input: a, Python: 3.10}', '[0].Python', { cohorts: ['python'] }],
    ['- {q: 1.50}', '[0].q', { input: ['q'] }],
    [`${set}, expected: 2.70}`, 'samples[0].expected'],
  ])('is refused in %j', async (text, path, columns?) => {
    await expect(load('a.yaml', text, columns)).rejects.toThrow(`: ${path}: is read as a number`);
  });

  it('is named with its line, each time', async () => {
    await expect(load('a.yaml', '- input: 1.0\n- input: 2\n- input: 3.0')).rejects.toMatchObject({
      issues: [{ line: 1 }, { line: 3 }],
    });
  });

  it('is read where it is plainly a number', async () => {
    const row =
      '- {input: [2.5, -3, !!float 1.0, "2.70"], difficulty: 0.50, assertions: [{type: cost_max, value: 0.10}]}';
    expect((await load('a.yaml', row)).samples).toEqual([
      {
        sampleId: '1',
        numbered: true,
        input: [2.5, -3, 1, '2.70'],
        annotations: { difficulty: 0.5 },
        evaluationContext: { assertions: [{ type: 'cost_max', value: 0.1 }] },
      },
    ]);
  });
});

describe('criteria outside evaluationContext', () => {
  const assertions = [{ type: 'contains', value: 'x' }];
  const columns = { input: 'q', evaluationContext: ['hint'] };

  it('are taken from the key "assertions"', async () => {
    const rows = [
      { q: 1, hint: 'h', assertions },
      { q: 2, assertions: null },
    ];
    const { samples } = await load('a.json', rows, columns);
    expect(samples.map(({ evaluationContext }) => evaluationContext)).toEqual([
      { hint: 'h', assertions },
      undefined,
    ]);
  });

  it.each([
    ['a.json', [{ q: 1, assert: [{ type: 'icontains' }] }]],
    ['a.json', [{ q: 1, tests: assertions }]],
    ['a.json', [{ q: 1, checks: [{ checkKind: 'exact-match' }] }]],
    ['a.json', [{ q: 1, rubric: { clear: { criterion: 'Clear.', weight: 1 } } }]],
    ['a.json', [{ q: 1, evaluationContext: { assertions } }]],
    ['a.csv', 'q,Assertions\n1,has x'],
    [
      'a.csv',
      stringify([
        ['q', 'evaluationContext'],
        [1, JSON.stringify({ assertions })],
      ]),
    ],
  ])('are refused in any other column: case %#', async (name, content) => {
    await expect(load(name, content, columns)).rejects.toThrow('holds criteria that would never be scored');
  });
});

describe('columns', () => {
  const csv = 'key,q,doc,gold,Tenant,hint,topic,note\na,why,text,yes,t1,h,billing,private\n';

  it('gives the executor only the columns mapped to it', async () => {
    const columns = {
      sampleId: 'key',
      input: ['q', 'doc'],
      expected: 'gold',
      executionContext: ['tenant'],
      evaluationContext: ['hint'],
      cohorts: ['topic', 'tenant'],
    };
    expect(await load('a.csv', csv, columns)).toEqual({
      samples: [
        {
          sampleId: 'a',
          input: { q: 'why', doc: 'text' },
          expected: 'yes',
          executionContext: { tenant: 't1' },
          evaluationContext: { hint: 'h' },
          analysis: { memberships: [{ cohortId: 'tenant:t1' }, { cohortId: 'topic:billing' }] },
          annotations: { note: 'private' },
        },
      ],
      analysisCohorts: [
        { cohortId: 'tenant:t1', cohortSetId: 'tenant', cohortSetKind: 'partition' },
        { cohortId: 'topic:billing', cohortSetId: 'topic', cohortSetKind: 'partition' },
      ],
    });
  });

  it('keeps remarks as annotations, unasked', async () => {
    const { samples } = await load('a.csv', 'input,Remarks\na,hard');
    expect(samples).toEqual([
      { sampleId: '1', numbered: true, input: 'a', annotations: { Remarks: 'hard' } },
    ]);
  });

  it('makes overlapping cohorts of a list of labels', async () => {
    const { analysisCohorts } = await load('a.jsonl', '{"input": 1, "tags": ["x", "y"]}', {
      cohorts: ['tags'],
    });
    expect(analysisCohorts.map(({ cohortSetKind }) => cohortSetKind)).toEqual(['cohort', 'cohort']);
  });

  it.each([
    [{ input: ['q', 'gold'], expected: 'gold' }, 'would give the gold answer away'],
    [
      { input: 'q', expected: 'golt' },
      'has no column "golt", which the contract names; did you mean "gold"?',
    ],
    [{ input: 'query' }, 'has no column "query"'],
  ])('refuses %j', async (columns, message) => {
    await expect(load('a.csv', csv, columns)).rejects.toThrow(message);
  });
});
