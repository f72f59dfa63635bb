import { expect, it } from 'vitest';
import { createRunTest, facetsOf } from './run-filter.js';

const run = (runId, createTime, more = {}) => ({
  runId,
  createTime,
  contractId: 'release',
  status: 'completed',
  actor: 'ada/0123',
  ...more,
});
const runs = [
  run('leaning', '2030-02-01T00:00:00.000Z', { decisionStatus: 'not-decided', verdict: 'NOISE' }),
  run('late', '2030-01-31T23:59:59.999Z', {
    decisionStatus: 'decided',
    verdict: 'NOISE',
    actor: 'adam/4567',
  }),
  run('early', '2030-01-31T00:00:00.000Z', { contractId: 'gate', tags: { branch: 'main' } }),
];

it.each([
  [{ verdict: 'Noise' }, ['late']],
  [{ verdict: 'no-verdict' }, ['leaning']],
  [{ actor: 'ada' }, ['leaning', 'early']],
  [{ actor: ' adam/4567 ' }, ['late']],
  [{ since: '2030-01-31', until: '2030-01-31' }, ['late', 'early']],
  [{ since: '2030-02-01T01:00+01:00' }, ['leaning']],
  [{ until: '2030-01-31T23:59:59.999Z' }, ['early']],
  [{ until: '9999-12-31' }, ['leaning', 'late', 'early']],
  [{ search: ' EARLY\n' }, ['early']],
  [{ runId: 'l' }, []],
  [{ tags: { branch: 'main' }, contractId: 'gate' }, ['early']],
])('keeps for %j the runs %j', (filter, runIds) => {
  expect(runs.filter(createRunTest(filter)).map(({ runId }) => runId)).toEqual(runIds);
});

it('refuses a filter that could only find nothing', () => {
  expect(() => createRunTest({ verdict: 'passed' })).toThrow('verdict: must be one of progress, regression');
  for (const since of ['yesterday', '2030-02-30', '2030-13-01', '2030-01-31T09:00:00', '01/02/2030'])
    expect(() => createRunTest({ since })).toThrow('since: must be a date');
});

it('offers each value once', () => {
  expect(facetsOf(runs)).toEqual({
    contractIds: ['release', 'gate'],
    verdicts: ['no-verdict', 'noise'],
    actors: ['ada', 'adam'],
  });
});
