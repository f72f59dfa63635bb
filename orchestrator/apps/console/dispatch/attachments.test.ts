import { expect, it } from 'vitest';
import { pathOf, readChosen, withChosen } from './attachments.js';

it.each([
  ['dataset: ../data/rows.csv # rows', '../data/rows.csv'],
  ['{"file":"./data/rows.csv","again":["data/rows.csv"]}', 'data/rows.csv'],
  ['dataset: data/more-rows.csv', 'rows.csv'],
  ['files: [v1/rows.csv, v2/rows.csv]', 'rows.csv'],
])('places rows.csv by the contract %j at %s', (contract, path) => {
  expect(pathOf({ name: 'rows.csv', files: [] }, contract)).toBe(path);
});

it('replaces a file that is chosen again, but not one that was given a path', async () => {
  const [first, second] = await Promise.all(['a', 'b'].map((text) => readChosen([new File([text], 'p.md')])));
  expect(withChosen(first, second)).toEqual(second);
  expect(withChosen([{ ...first[0], path: 'v1/p.md' }], second)).toHaveLength(2);
});
