import { readdirSync, readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { evaluate, resolveEvaluationCoreJsonSchema } from '../orchestrator/apps/library/core.entry.js';
import { collect, declarationOf, executorOf } from '../test/support/declarations.js';

const folder = new URL('json/', import.meta.url);
const compile = (file) =>
  new Ajv({ strictTypes: false }).compile(
    JSON.parse(readFileSync(resolveEvaluationCoreJsonSchema(file), 'utf8')),
  );

test.each(readdirSync(folder))('%s compiles in a validator that knows nothing of us', (file) => {
  expect(compile(file)('not a document')).toBe(false);
});

test('what a run writes fits the published schemas', async () => {
  const events = [];
  const executor = executorOf(({ input }) =>
    input === 3 ? { failure: { code: 'refused' }, usage: { totalTokens: 2 } } : undefined,
  );
  const declaration = declarationOf(40, { policy: { eventDelivery: { writerMode: 'required' } } }, executor);
  const result = await evaluate(declaration, { eventWriter: { write: (event) => void events.push(event) } });
  const records = [
    ...(await collect(result.records('execution'))),
    ...(await collect(result.records('evaluation'))),
  ];

  for (const [name, documents] of Object.entries({
    plan: [result.plan],
    report: [result.report],
    event: events,
    record: records,
  })) {
    const validate = compile(`${name}.schema.json`);
    for (const document of documents)
      expect(validate(JSON.parse(JSON.stringify(document))) || validate.errors).toBe(true);
  }
});
