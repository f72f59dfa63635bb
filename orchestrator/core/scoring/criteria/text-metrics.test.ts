import fc from 'fast-check';
import { distance } from 'fastest-levenshtein';
import { expect, it } from 'vitest';
import { bleu, countWords, rouge, tokenize, withinEditDistance } from './text-metrics.js';

it('gives the worked values', () => {
  expect(rouge('the cat sat', 'the cat sat down', 1)).toBe(0.75);
  expect(rouge('the cat sat', 'the cat sat down', 2)).toBe(2 / 3);
  expect(rouge('the the the', 'the cat', 1)).toBe(0.5);
  expect(rouge('GPT-4o 很好!', 'gpt 很棒', 1)).toBe(2 / 3);
  expect(rouge('a', '...', 1)).toBe(0);
});

// From sacrebleu 2.6.0: `sentence_bleu(output, [reference]).score / 100`, with `tokenize='zh'` for the last.
it.each([
  ['Turn it to -12 and wait.', 'Turn it to 12 and wait.', 0.4111336169],
  ['while x < y do x * 2', 'while x > y do x / 2', 0.2705411345],
  ['Der Bär läuft über die Straße.', 'Der Bär rennt über die Straße.', 0.4889230224],
  ['the Cat sat on the mat', 'The cat sat on the mat', 0.5081327482],
  ['the cat sat', 'the cat sat down', 0.7165313106],
  ['Yes', 'Yes, please', 0.1353352832],
  ['It costs $1,200.50 (e.g., 3-4 days).', 'It costs $1,200.5 (e.g. 3-4 days)', 0.5372849659],
  ['R&amp;D is well-\nknown here\n', 'R&D is wellknown there', 0.7598356857],
  ['no no no no no', 'no way', 0.1068217516],
  ['Сегодня очень хорошая погода!', 'Сегодня хорошая погода!', 0.4272870064],
  ['red green', 'blue', 0.0],
  ['', 'blue', 0.0],
  ['今天天气很好，GPT-4也说好。', '今天天气不错，GPT-4也说好！', 0.531072535],
])('gives the BLEU of sacrebleu for %j against %j', (output, reference, score) => {
  expect(bleu(output, reference)).toBeCloseTo(score, 9);
});

it('gives any text full marks against itself', () => {
  const text = fc.oneof(fc.string({ unit: 'grapheme' }), fc.string()).filter((text) => text.trim() !== '');
  fc.assert(
    fc.property(text, fc.integer({ min: 1, max: 5 }), (same, n) => {
      expect([bleu(same, same), rouge(same, same, n)]).toEqual([1, 1]);
    }),
    {
      seed: 1,
      numRuns: 1000,
      examples: [
        ['Good night!', 1],
        ['Oslo', 2],
        ['🚀✨', 1],
        ['?', 3],
      ],
    },
  );
});

it('tells short texts and symbols apart in ROUGE', () => {
  expect(rouge('It is Oslo.', 'Oslo', 2)).toBe(1);
  expect(rouge('York New', 'New York', 3)).toBe(0);
  expect(rouge('🚀', '🚀✨', 1)).toBe(0.5);
  expect(rouge('☀️', '❤️', 1)).toBe(0);
  expect(rouge('🇪🇸', '🇸🇪', 1)).toBe(0);
});

it.each([
  ["It's well-known -- really.", 4],
  ['我们明天出发。', 6],
  ['用GPT-4o写，“好” ok', 5],
  ['ありがとう', 5],
  ['ดีมาก', 4],
  ['오늘 날씨가 좋다', 3],
  [' \n', 0],
])('counts the words of %j as %i', (text, count) => {
  expect(countWords(text)).toBe(count);
});

it.each([
  ['Chinese', '今天天气很好', '我们明日出发'],
  ['Japanese', 'ありがとうコーヒー', 'さよならパン'],
  ['Korean', '오늘 날씨가 정말 좋다', '내일 우리는 일찍 떠난다'],
  ['Russian', 'Сегодня очень хорошая погода', 'Завтра мы уезжаем рано'],
  ['French', 'Été à côté où', 'Ôte â cote ou'],
  ['Arabic', 'الطقس جميل جدا اليوم', 'سنغادر غدا في الصباح'],
  ['Hindi', 'आज मौसम बहुत अच्छा', 'हम कल सुबह जाएंगे'],
  ['Thai', 'อากาศดี', 'พรุ่งนี้'],
])('counts %s', (_, text, other) => {
  expect([rouge(text, text, 1), rouge(text, text, 2), bleu(text, text)]).toEqual([1, 1, 1]);
  expect(rouge(text.normalize('NFD').toUpperCase(), text, 1)).toBe(1);
  expect(rouge(other, text, 1)).toBe(0);
});

it('splits unspaced scripts by character, and survives an endless word', () => {
  expect(tokenize('Naïve東京2x, ok')).toEqual(['naïve', '東', '京', '2x', 'ok']);
  expect(tokenize('𝐚'.repeat(2 ** 20))).toHaveLength(256);
});

it('counts the n-grams that crossing them off by hand would', () => {
  const words = fc.array(fc.constantFrom('a', 'b', 'c'), { maxLength: 16 });
  const gramsOf = (all, n) => all.slice(n - 1).map((_, at) => all.slice(at, at + n).join());
  fc.assert(
    fc.property(words, words, fc.integer({ min: 1, max: 5 }), (output, reference, n) => {
      fc.pre(reference.length >= n);
      const left = gramsOf(output, n);
      const wanted = gramsOf(reference, n);
      const found = wanted.filter((gram) => left.includes(gram) && left.splice(left.indexOf(gram), 1));
      expect(rouge(output.join(' '), reference.join(' '), n)).toBe(found.length / wanted.length);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

it('agrees with the full edit distance', () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'b', 'c'), maxLength: 14 });
  fc.assert(
    fc.property(text, text, fc.integer({ min: 0, max: 20 }), (a, b, halves) => {
      expect(withinEditDistance(a, b, halves / 2)).toBe(distance(a, b) <= halves / 2);
    }),
    { seed: 1, numRuns: 5000 },
  );
});

it('decides long texts that are close, and gives up on long ones that are not', () => {
  const long = 'lorem ipsum '.repeat(100_000);
  expect(withinEditDistance(`x${long}y`, `${long}z`, 2)).toBe(true);
  expect(withinEditDistance(`x${long}y`, `${long}z`, 1)).toBe(false);
  expect(withinEditDistance(long, long.toUpperCase(), 500_000)).toBeUndefined();
});
