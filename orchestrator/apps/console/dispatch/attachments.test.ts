import { expect, it } from 'vitest';
import { layOut, pathOf, readChosen, withChosen } from './attachments.js';

it.each([
  ['dataset: ../data/rows.csv # rows', '../data/rows.csv'],
  ['{"file":"./data/rows.csv","again":["data/rows.csv"]}', 'data/rows.csv'],
  ['dataset: data/more-rows.csv', 'rows.csv'],
  ['files: [v1/rows.csv, v2/rows.csv]', 'rows.csv'],
])('places rows.csv by the contract %j at %s', (contract, path) => {
  expect(pathOf({ name: 'rows.csv', files: [] }, contract)).toBe(path);
});

it('never keeps the old text of a file that is chosen again', async () => {
  const [[first], second] = await Promise.all(
    ['a', 'b'].map((text) => readChosen([new File([text], 'p.md')])),
  );
  const placed = { ...first, path: 'v1/p.md' };
  expect(withChosen([first], second, '')).toEqual(second);
  expect(withChosen([placed], second, '')).toEqual([{ ...second[0], path: 'v1/p.md' }]);
  const two = 'files: [v1/p.md, v2/p.md]';
  expect(withChosen([placed], second, two)).toEqual([placed, ...second]);
  expect(() => layOut([placed, ...second], two)).toThrow('p.md could be v1/p.md or v2/p.md');
});

it('puts the contract in the place of its own file in a folder, also after an edit', async () => {
  const texts = { 'evals/a.yml': 'contractId: a\r\n', 'evals/b.yml': 'contractId: b', 'src/x': '' };
  const folder = await readChosen(
    Object.entries(texts).map(([path, text]) =>
      Object.assign(new File([text], 'name'), { webkitRelativePath: `repo/${path}` }),
    ),
  );
  for (const contract of ['contractId: a\n', '{"contractId": "a", "version": "2"}'])
    expect(layOut(folder, contract).map(({ path }) => path)).toEqual([
      `repo/evals/a.${contract.startsWith('{') ? 'json' : 'yaml'}`,
      'repo/evals/../evals/b.yml',
      'repo/evals/../src/x',
    ]);
});
