// The real promptfoo and an imported project, on one stand-in model server: each row must pass or fail alike.
import { beforeAll, expect, it } from 'vitest';
import { meaningOf } from '../support/promptfoo.js';
import { compare, providePromptfoo } from './promptfoo/compare.js';
import { CONFIGS } from './promptfoo/configs.js';

beforeAll(providePromptfoo, 900_000);

it.each(Object.entries(CONFIGS))(
  'scores %s as promptfoo does',
  async (_, files) => {
    const { theirs, ours, requests } = await compare(files);
    const unpaired = new Set();
    for (const meaning of requests.map(meaningOf)) if (!unpaired.delete(meaning)) unpaired.add(meaning);
    expect([...unpaired]).toEqual([]);
    expect(ours).toEqual(theirs);
    expect(theirs.map(({ pass }) => pass)).toEqual(expect.arrayContaining([true, false]));
  },
  600_000,
);
