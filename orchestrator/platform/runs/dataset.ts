import type { Dataset } from '../../../schemas/contract.js';
import { FILE_SETTINGS } from '../../../schemas/contract.js';
import { refuse } from '../../../schemas/errors.js';
import type { Sample } from '../../../schemas/sample.js';
import type { Samples } from '../../core/ports.js';
import type { Blobs } from '../../store/blobs.js';
import { encodeSamples, openSampleFile } from '../../store/sample-file.js';
import { copyOfBlob, storeUpload } from './spool.js';

export type OpenSamples = Samples & { close?(): void };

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
  return openSampleFile(await copyOfBlob(blobs, digest));
}

/** Stores inline samples as an upload of them would be, and returns its digest. */
export function storeSamples(blobs: Blobs, samples: readonly Sample[]): Promise<string> {
  return storeUpload(blobs, encodeSamples(samples));
}
