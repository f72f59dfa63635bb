// The same work in braintrust. Usage: braintrust.js PREFIX SAMPLES URL CONCURRENCY
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const [prefix, samples, url, concurrency] = process.argv.slice(2);
const { Eval } = createRequire(`${prefix}/`)('braintrust');
const rows = readFileSync(samples, 'utf8').trim().split('\n').map(JSON.parse);

const { results } = await Eval(
  'bench',
  {
    data: rows.flatMap(({ input }) => ['old', 'new'].map((variant) => ({ input, metadata: { variant } }))),
    async task(input) {
      const response = await fetch(url, { method: 'POST', body: JSON.stringify({ input }) });
      return (await response.json()).output;
    },
    scores: ['alpha', 'omega'].map((word) => ({ output }) => ({
      name: word,
      score: Number(output.toLowerCase().includes(word)),
    })),
    maxConcurrency: Number(concurrency),
  },
  { noSendLogs: true },
);
if (results.length !== 2 * rows.length || results.some(({ error, scores }) => error || scores.alpha !== 1))
  process.exit(1);
