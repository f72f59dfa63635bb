import { expect, test } from 'vitest';
import { testReplica } from './support/replica.js';
import { contractOf, served, solver } from './support/runs.js';

test('a server takes a run from its queue, to a verdict', async () => {
  const replica = await testReplica({ services: [(await served(solver().executor)).url] });
  expect(await replica.run(contractOf(100))).toMatchObject({ status: 'completed', verdict: 'PROGRESS' });
});
