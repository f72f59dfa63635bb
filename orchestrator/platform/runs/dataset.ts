import type { Dataset } from '../../../schemas/contract.js';
import { FILE_SETTINGS } from '../../../schemas/contract.js';
import { EvalmeshError, refuse } from '../../../schemas/errors.js';
import type { Sample } from '../../../schemas/sample.js';
import { must } from '../../core/plan/checks.js';
import type { Samples } from '../../core/ports.js';
import type { Blobs } from '../../store/blobs.js';
import { encodeSamples, openSampleFile, type SampleFile } from '../../store/sample-file.js';
import { IMAGES_AT_ONCE, ImageKeeper, readImage } from '../../store/sample-images.js';
import { FileShelf } from './file-shelf.js';
import { copyOfBlob, storeUpload } from './spool.js';

export type OpenSamples = Samples & Partial<Pick<SampleFile, 'images' | 'close'>>;

/**
 * Inline samples as they are, or uploaded ones through a private file, so that they never fill the memory.
 */
export async function openSamples(blobs: Blobs, dataset: Partial<Dataset>): Promise<OpenSamples> {
  const { samples, digest } = dataset;
  const stray = (['file', ...FILE_SETTINGS] as const).find((field) => dataset[field] !== undefined);
  if (stray) {
    refuse(
      ['dataset', stray],
      'the orchestrator reads no path; send "samples", or upload them and send "digest", as the CLI does',
    );
  }
  if (samples && digest === undefined) return samples;
  if (samples || digest === undefined) refuse(['dataset'], 'needs exactly one of "samples" and "digest"');
  if (!(await blobs.has(digest)))
    refuse(['dataset', 'digest'], 'names nothing that is stored; upload the samples first');
  return openWithImages(blobs, digest);
}

/** Each image is fetched once, to a private file, and is put back whenever a sample that names it is read. */
async function openWithImages(blobs: Blobs, digest: string): Promise<OpenSamples> {
  const shelf = new FileShelf();
  const places = new Map<string, number>();
  const file = await openSampleFile(await copyOfBlob(blobs, digest), (image) =>
    shelf.get(must(places.get(image))),
  );
  const close = () => {
    file.close();
    shelf.close();
  };
  try {
    for (let at = 0; at < file.images.length; at += IMAGES_AT_ONCE) {
      const batch = file.images.slice(at, at + IMAGES_AT_ONCE);
      const texts = await Promise.all(batch.map((image) => readImage(blobs, image)));
      for (const [index, image] of batch.entries()) places.set(image, shelf.put(must(texts[index])));
    }
    return { ...file, close };
  } catch (error) {
    close();
    if (error instanceof EvalmeshError && error.code === 'BLOB_NOT_FOUND')
      refuse(['dataset', 'digest'], `lists an image, but ${error.message}; upload it first`);
    throw error;
  }
}

/** The images that stored samples list. None if those are gone. */
export async function listImages(blobs: Blobs, digest: string): Promise<string[]> {
  if (!(await blobs.has(digest))) return [];
  const { images, close } = await openSampleFile(await copyOfBlob(blobs, digest));
  close();
  return images;
}

/** Stores inline samples as an upload of them would be. */
export async function storeSamples(blobs: Blobs, samples: readonly Sample[]) {
  const images = new ImageKeeper((image) => blobs.put(image));
  return { digest: await storeUpload(blobs, encodeSamples(samples, images)), hasImages: images.hasImages };
}
