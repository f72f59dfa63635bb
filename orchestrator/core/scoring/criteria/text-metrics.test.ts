import fc from 'fast-check';
import { distance } from 'fastest-levenshtein';
import { expect, it } from 'vitest';
import { bleu, rouge, tokenize, withinEditDistance } from './text-metrics.js';

it('gives the worked values', () => {
  expect(rouge('the cat sat', 'the cat sat down', 1)).toBe(0.75);
  expect(rouge('the cat sat', 'the cat sat down', 2)).toBe(2 / 3);
  expect(rouge('the the the', 'the cat', 1)).toBe(0.5);
  expect(rouge('GPT-4o 很好!', 'gpt 很棒', 1)).toBe(2 / 3);
  expect(rouge('a', '...', 1)).toBe(0);
  expect(bleu('the cat sat', 'the cat sat down')).toBe(0);
  expect(bleu('a b c d', 'a b c d e')).toBeCloseTo(Math.exp(-0.25), 12);
  expect(bleu('a b c d x', 'a b c d')).toBeCloseTo(((4 / 5) * (3 / 4) * (2 / 3) * (1 / 2)) ** 0.25, 12);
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
      const left = gramsOf(output, n);
      const wanted = gramsOf(reference, n);
      const found = wanted.filter((gram) => left.includes(gram) && left.splice(left.indexOf(gram), 1));
      expect(rouge(output.join(' '), reference.join(' '), n)).toBe(found.length / (wanted.length || 1));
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
