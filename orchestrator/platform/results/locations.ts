import type { EvidenceRef } from '../../../schemas/frame.js';
import { must } from '../../core/plan/checks.js';
import { undefinedIfDamaged } from '../../store/errors.js';
import type { Store } from '../../store/store.js';
import type { RunRef } from '../../store/subjects.js';
import type { EvidencePart } from '../runs/sources.js';
import { evidenceOf } from '../runs/sources.js';
import { assertNotErased, openFinished } from './finished.js';
import type { LineIndex } from './line-index.js';
import { indexLines } from './line-index.js';
import type { Result } from './result.js';
import { withTable } from './result.js';
import { ViewStore } from './view-store.js';

const LARGE_RUN_TRIALS = 10_000;

/** Where each sample's gold is. */
export interface Locations {
  lines: LineIndex;
  frames: (EvidencePart & { ref: EvidenceRef })[];
  /** By sample: the frames with its records are a linked list, latest first, that ends with -1. */
  lastLinks: number[];
  links: { frames: number[]; previous: number[] };
}

const views = new ViewStore<Locations>('locations', 1, JSON.stringify);

export async function openLocations(store: Store, result: Result): Promise<Locations> {
  const { ref } = result.run;
  const pointer = await views.pointer(store, ref);
  const stored =
    pointer &&
    (await views
      .load(store, ref.tenant, pointer.digest, (bytes) => JSON.parse(bytes.toString()))
      .catch(undefinedIfDamaged));
  return stored ?? views.build(store, ref, () => findLocations(store, result));
}

export async function remakeLocations(store: Store, result: Result): Promise<void> {
  await assertNotErased(store, result.run);
  await views.save(store, result.run.ref, await findLocations(store, result));
}

/** Readies a large run before anyone waits for it. Whatever fails here is met again on first use. */
export async function warmResult(store: Store, ref: RunRef): Promise<void> {
  try {
    const finished = await openFinished(store, ref);
    if (finished.plan.work.trials >= LARGE_RUN_TRIALS)
      await openLocations(store, await withTable(store, finished));
  } catch {}
}

/** Reads the dataset and the journal, whose events say which trial each record is for. */
async function findLocations(store: Store, { run, table: { design } }: Result): Promise<Locations> {
  const { tenant } = run.ref;
  const lines = await indexLines(store.blobs(tenant), run.submitted.data.datasetDigest);
  const frames: Locations['frames'] = [];
  const lastLinks = new Array<number>(design.sampleCount).fill(-1);
  const links: Locations['links'] = { frames: [], previous: [] };
  for (const part of await evidenceOf(store, run)) {
    for await (const { evidence, events } of store.run(tenant, part.runId).frames()) {
      if (!evidence) continue;
      const frame = frames.push({ ...part, ref: evidence }) - 1;
      for (const { eventKind, data } of events) {
        if (!('recordDigest' in data) || !eventKind.startsWith(part.stage ?? '')) continue;
        const { sample } = design.locate(data.coordinate);
        const last = must(lastLinks[sample]);
        if (last >= 0 && links.frames[last] === frame) continue;
        links.previous.push(last);
        lastLinks[sample] = links.frames.push(frame) - 1;
      }
    }
  }
  return { lines, frames, lastLinks, links };
}
