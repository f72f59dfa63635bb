import fc from 'fast-check';
import { expect, it } from 'vitest';
import { canonicalJson } from '../../schemas/json.js';
import { ImageKeeper, imagesIn, joinImages, splitImages } from './sample-images.js';

const urlOf = (bytes) => `data:image/png;base64,${Buffer.from(bytes).toString('base64')}`;
const DIGEST = `sha256:${'0'.repeat(64)}`;

it('gives back the very line that was split, which stays canonical', () => {
  const piece = fc.oneof(
    fc.uint8Array().map(urlOf),
    fc.string(),
    fc.constantFrom('data:image/gif;base64,QR', `data:image/png;${DIGEST}`, '$&', '\n'),
  );
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      const line = canonicalJson({ sampleId: 'a', input: pieces, expected: pieces.join('') });
      const images = new Map();
      const stored = splitImages(line, (digest, image) => images.set(digest, image.toString('base64')));
      expect(imagesIn(stored)).toEqual([...images.keys()]);
      expect(canonicalJson(JSON.parse(stored))).toBe(stored);
      expect(joinImages(stored, (digest) => images.get(digest))).toBe(line);
    }),
    { seed: 1 },
  );
});

it('refuses a line that names an unlisted image, grows past the limit, or brings its own list', () => {
  const lineOf = (names) =>
    JSON.stringify({ $images: [DIGEST], input: names.map((name) => `data:image/png;${name}`) });
  expect(() => joinImages(lineOf([DIGEST.replace(/0$/, '1')]), () => 'QQ==')).toThrow(
    'lacks it in "$images"',
  );
  expect(() => joinImages(lineOf(Array(65).fill(DIGEST)), () => 'A'.repeat(2 ** 20))).toThrow('over 64 MiB');
  expect(() => new ImageKeeper(async () => {}).split(lineOf([]))).toThrow('the field "$images"');
});
