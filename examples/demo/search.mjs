// The system under test: it searches the help centre, and answers with one sentence of the top article.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { defineExecutor, serve } from 'evalmesh/sdk';
import { words } from './words.mjs';

const source = readFileSync(new URL('articles.json', import.meta.url));
const articles = JSON.parse(source).map((article) => ({
  ...article,
  terms: words(`${article.title} ${article.text}`),
}));
const meanLength = articles.reduce((sum, { terms }) => sum + terms.length, 0) / articles.length;

const occurrences = (word, terms) => terms.filter((term) => term === word).length;

/** What one word of the question adds to a text's score. */
const rankings = {
  keyword: (word, terms) => Number(terms.includes(word)),
  bm25(word, terms) {
    const holders = articles.filter((article) => article.terms.includes(word)).length;
    const rarity = Math.log(1 + (articles.length - holders + 0.5) / (holders + 0.5));
    const count = occurrences(word, terms);
    return (rarity * count * 2.2) / (count + 1.2 * (0.25 + (0.75 * terms.length) / meanLength));
  },
};

function rank(candidates, question, weigh) {
  const asked = [...new Set(words(question))];
  return candidates
    .map((candidate) => ({
      ...candidate,
      score: asked.reduce((sum, word) => sum + weigh(word, candidate.terms), 0),
    }))
    .sort((a, b) => b.score - a.score);
}

await serve(
  defineExecutor({
    registryId: 'executor:help-search',
    version: '1',
    capabilities: { maxInFlight: 64, determinism: 'deterministic' },
    fingerprintFacets: { articles: createHash('sha256').update(source).digest('hex') },
    schemas: {
      input: { type: 'string' },
      config: {
        type: 'object',
        required: ['ranking'],
        properties: { ranking: { enum: Object.keys(rankings) } },
      },
    },
    execute({ input, config }) {
      const weigh = rankings[config.ranking];
      const found = rank(articles, input, weigh).slice(0, 5);
      const sentences = found[0].text.split(/(?<=\.) /).map((text) => ({ text, terms: words(text) }));
      return {
        output: { articleIds: found.map(({ id }) => id), answer: rank(sentences, input, weigh)[0].text },
      };
    },
  }),
);
