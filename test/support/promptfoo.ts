// Configs in promptfoo's format, and a model server whose answers depend on all that it is asked.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { canonicalJson } from '../../schemas/json.js';
import { evalmesh } from './cli.js';

export const ANSWERS = [
  'Paris is the capital.',
  'paris',
  ' Paris\n',
  'It’s Lyon, I think',
  '{"city": "Paris", "mail": "a@example.com", "rank": 1}',
  'Here: {"city": "Lyon", "mail": "none"} and {city: Nice',
  '<think>Paris?</think>Nice',
  '4.0',
];

const pick = (items, seed) => items[createHash('sha256').update(seed).digest()[0] % items.length];

/** All of a request that could move an answer. A grader is known by its Output tags, and its instructions do not count. */
export function meaningOf({ url, method, body, headers }) {
  const { pathname, searchParams } = new URL(url, 'http://app');
  if (!url.startsWith('/v1/'))
    return canonicalJson([method, pathname, [...searchParams], body ?? null, headers['x-api-key'] ?? null]);
  const given = body.messages ?? body.input;
  const turns = typeof given === 'string' ? [{ role: 'user', content: given }] : given;
  const isGrading = String(turns.at(-1).content).includes('<Output>');
  const { model, temperature, top_p, stop, seed, response_format } = body;
  const limit = body.max_tokens ?? body.max_completion_tokens ?? body.max_output_tokens;
  const said = turns.slice(isGrading ? -1 : 0).map(({ role, content }) => [role, content]);
  return JSON.stringify([
    pathname,
    model,
    said,
    temperature,
    top_p,
    stop,
    seed,
    limit,
    response_format?.type,
  ]);
}

/** For `standIn`. */
export const modelAnswering =
  (answers = ANSWERS) =>
  (request) => {
    const { url, body } = request;
    const meaning = meaningOf(request);
    if (!url.startsWith('/v1/')) return { body: { data: { replies: [{ text: pick(answers, meaning) }] } } };
    const score = pick([0, 0.3, 0.6, 0.8, 1], meaning);
    const content = meaning.includes('<Output>')
      ? JSON.stringify({ reason: 'By lot.', pass: score > 0.5, score })
      : pick(answers, meaning);
    const output = [
      { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: content }] },
    ];
    return {
      headers: { 'content-type': 'application/json' },
      body: body.messages
        ? {
            choices: [{ finish_reason: 'stop', message: { role: 'assistant', content } }],
            usage: { prompt_tokens: 5, completion_tokens: 3, total_tokens: 8 },
          }
        : { status: 'completed', output, usage: { input_tokens: 5, output_tokens: 3, total_tokens: 8 } },
    };
  };

/** Runs an imported project, and gives the export's line for each sample and variant, with its `test`'s index. */
export async function runImported(cwd: string, directory = 'imported') {
  const files = [`${directory}/contract.yaml`, '--services', `${directory}/services.yaml`];
  const run = await evalmesh(cwd, 'run', ...files, '--json');
  expect(run.stdout, run.stderr).toContain('runId');
  const { stdout } = await evalmesh(
    cwd,
    'export',
    JSON.parse(run.stdout).runId,
    '--format',
    'jsonl',
    '--gold',
  );
  const parsed = (text) =>
    text
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  const ids = parsed(readFileSync(join(cwd, directory, 'samples.jsonl'), 'utf8')).map(
    ({ sampleId }) => sampleId,
  );
  return parsed(stdout).map((line) => ({ ...line, test: ids.indexOf(line.sampleId) }));
}
