import { IDENTITY_CHANGED } from '../../../schemas/calls.js';
import type { Plan } from '../../../schemas/plan.js';
import type { EvidenceRecord, SealedRecord } from '../../../schemas/record.js';
import { callsIn, showsSwap } from '../../../schemas/record.js';
import type { Report } from '../../../schemas/report.js';
import { serviceKey } from '../../../schemas/service.js';
import { must } from '../plan/checks.js';
import type { Runtime, Samples, Shelf } from '../ports.js';
import { readFormat1 } from './format-1.js';
import { RecordedCalls } from './recorded-calls.js';

/** An earlier run, however it ended. */
export interface Source {
  runId: string;
  startedAt: string;
  plan: Plan;
  report?: Report;
  /** Why it failed. */
  errorCode?: string;
  /** Its authentic records, in order, each batch with the run that stored it. */
  records(): AsyncIterable<{ runId: string; records: readonly SealedRecord[] }>;
  /** Format 1 stored no keys, so they are worked out from its samples. Undefined if those are gone. */
  withSamples<T>(use: (samples: Samples | undefined) => Promise<T>): Promise<T>;
}

/** A call that is ready to be listed, unless its service proves to be in doubt. */
export interface Entry {
  key: string;
  place: number;
  service: string | undefined;
}

export async function readSources(
  sources: readonly Source[],
  plan: Plan,
  shelf: Shelf,
  runtime: Runtime,
): Promise<RecordedCalls> {
  const recorded = new RecordedCalls(shelf);
  for (const source of sources) {
    const { report, errorCode } = source;
    const swapped = new Set(report?.error?.services);
    const entries = await (source.plan.format
      ? readKeyed(source, recorded, swapped, runtime)
      : readFormat1(source, plan, recorded, swapped, runtime));
    // Where nothing says which service changed, any of them may have.
    const isAllInDoubt = errorCode === IDENTITY_CHANGED && swapped.size === 0;
    for (const { key, place, service } of entries)
      if (service === undefined || !(isAllInDoubt || swapped.has(service))) recorded.list(key, place);
    if (report?.provenance.trust === 'unknown') recorded.isUntrusted = true;
    if (report?.bundles.execution.bundleStatus === 'completed')
      recorded.bundles.push(report.bundles.execution);
  }
  return recorded;
}

async function readKeyed(
  source: Source,
  recorded: RecordedCalls,
  swapped: Set<string>,
  runtime: Runtime,
): Promise<Entry[]> {
  const executors = new Map(
    source.plan.variants.map(({ variantId, executor }) => [variantId, serviceKey(executor)]),
  );
  const entries: Entry[] = [];
  for await (const { runId, records } of source.records()) {
    for (const { text } of records) {
      if (text.startsWith('{"recordKind":"score"') && !text.includes('"reusedCalls":')) continue;
      const record: EvidenceRecord = JSON.parse(text);
      for (const call of callsIn(record)) {
        const service = call.service ?? executors.get(call.variantId);
        if (showsSwap(call)) swapped.add(must(service));
        if (call.callStatus === 'cancelled') continue;
        const place = recorded.keep(call === record ? text : JSON.stringify(call), runId);
        // What the source itself reused was made before any change in its own time.
        entries.push({ key: must(call.key), place, service: call.reusedFrom ? undefined : service });
      }
    }
    await runtime.pause();
  }
  return entries;
}
