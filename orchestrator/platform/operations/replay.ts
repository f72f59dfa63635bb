// Makes the changes again that a restore undid. Each step skips what is done, so a replay is safe to repeat.
import type { AccessEvent, Caller } from '../../../schemas/access-event.js';
import { formatBytes } from '../../../schemas/bytes.js';
import { digestBytes } from '../../../schemas/json.js';
import { serviceKey } from '../../../schemas/service.js';
import { revokeKey } from '../access/keys.js';
import { AccessLedger } from '../access/ledger.js';
import { uploads } from '../access/uploads.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { cancelRun, watchRun } from '../runs/status.js';
import { eraseRuns } from './erasure.js';
import { Holdings } from './holdings.js';
import { REPLAY_ACTOR } from './lost-changes.js';
import { eraseUpload } from './retention.js';

/** Says, a sentence at a time, what it has changed and what it cannot. */
export async function* replay(
  orchestrator: Orchestrator,
  tenant: string,
  events: readonly AccessEvent[],
): AsyncGenerator<string> {
  const caller = { tenant, actor: REPLAY_ACTOR };
  yield* replayLedger(orchestrator, caller, events);
  yield* replayRegistry(orchestrator, caller, events);
  yield* replayErasures(orchestrator, caller, events);
}

async function* replayLedger({ store }: Orchestrator, caller: Caller, events: readonly AccessEvent[]) {
  const { tenant, actor } = caller;
  for (const { eventKind, data, time } of events) {
    if (eventKind === 'key.created' || eventKind === 'key.restored') {
      if ((await AccessLedger.read(store, tenant)).keys.has(data.keyId)) continue;
      await store.access(tenant).append(actor, 'key.restored', { createTime: time, ...data });
      yield `Added the key ${data.name}/${data.keyId}, which was made after the backup.`;
    } else if (eventKind === 'key.revoked') {
      const key = (await AccessLedger.read(store, tenant)).keys.get(data.keyId);
      if (!key || key.revokeTime) continue;
      await revokeKey(store, caller, key.keyId);
      yield `Revoked the key ${key.name}/${key.keyId}.`;
    } else if (eventKind === 'retention.set') {
      if ((await AccessLedger.read(store, tenant)).goldDays === data.goldDays) continue;
      await store.access(tenant).append(actor, eventKind, data);
      yield `Set the retention to ${data.goldDays ? `${data.goldDays} days` : 'forever'}.`;
    } else if (eventKind === 'quota.set') {
      if ((await AccessLedger.read(store, tenant)).quota === data.quota) continue;
      await store.access(tenant).append(actor, eventKind, data);
      yield `Set the quota to ${typeof data.quota === 'number' ? formatBytes(data.quota) : (data.quota ?? 'the default')}.`;
    }
  }
}

async function* replayRegistry({ services }: Orchestrator, caller: Caller, events: readonly AccessEvent[]) {
  const entries = new Map(
    (await services.list(caller.tenant)).map((each) => [serviceKey(each.descriptor), each]),
  );
  const retired = new Set(
    events.flatMap(({ eventKind, data }) => (eventKind === 'service.retired' ? serviceKey(data) : [])),
  );
  for (const { eventKind, data } of events) {
    if (!('registryId' in data)) continue;
    const name = serviceKey(data);
    const entry = entries.get(name);
    const endpoint = entry?.endpoints.find(
      ({ url }) => 'endpointDigest' in data && digestBytes(url) === data.endpointDigest,
    );
    if (eventKind === 'service.retired' && entry && !entry.retireTime) {
      await services.retire(caller, data);
      yield `Retired ${name}.`;
    } else if (eventKind === 'service.endpoint-removed' && endpoint) {
      await services.removeEndpoint(caller, data, endpoint.url);
      yield `Removed ${endpoint.url} from ${name}.`;
    } else if (eventKind === 'service.registered' && !endpoint && !retired.has(name))
      yield `An endpoint of ${name} was registered after the backup. Register it again: the journal holds no URLs.`;
  }
}

async function* replayErasures(orchestrator: Orchestrator, caller: Caller, events: readonly AccessEvent[]) {
  const { store } = orchestrator;
  const { tenant } = caller;
  const erasures = events.filter((event) => event.eventKind === 'gold.erased');
  const digests = new Set(
    events.flatMap(({ eventKind, data }) => (eventKind === 'upload.erased' ? data.blobDigest : [])),
  );
  if (erasures.length + digests.size === 0) return;

  let holdings = await Holdings.survey(store, tenant);
  // An id may have been given to another run since the restore.
  const known = erasures.filter(({ data, time }) => {
    const run = holdings.byRunId.get(data.runId)?.run;
    return run ? run.submitted.time <= time : holdings.unreadable.includes(data.runId);
  });
  const unfinished = new Set(
    known
      .flatMap(({ data }) =>
        [holdings.byRunId.get(data.runId)?.run ?? [], holdings.derivedFrom(data.runId)].flat(),
      )
      .filter((run) => !run.finished),
  );
  for (const { ref } of unfinished) {
    await cancelRun(orchestrator, caller, ref.runId);
    // In a tenant that is open already, a replica may own it.
    for await (const _ of watchRun(orchestrator, ref, new AbortController().signal));
    yield `Cancelled the unfinished run ${ref.runId}, whose gold was erased later.`;
  }
  if (unfinished.size > 0) holdings = await Holdings.survey(store, tenant);

  const { erasedRuns, restoreTime = '' } = await AccessLedger.read(store, tenant);
  const uploaded = (await uploads(store, tenant).list()).map(({ value }) => value);
  const spared = new Set(
    uploaded.filter(({ uploadedMs }) => uploadedMs > Date.parse(restoreTime)).map(({ digest }) => digest),
  );
  const byReason = new Map<string | undefined, string[]>();
  for (const { data } of known) {
    if (!byReason.has(data.reasonCode)) byReason.set(data.reasonCode, []);
    byReason.get(data.reasonCode)?.push(data.runId);
  }
  for (const [reasonCode, runIds] of byReason) {
    const fresh = new Set(runIds.filter((runId) => !erasedRuns.has(runId)));
    await eraseRuns(store, caller, holdings, runIds, { reasonCode, spared });
    for (const runId of fresh) yield `Erased the gold of run ${runId}.`;
  }

  // A run that the backup lacks took its dataset with it, and the journal does not say which upload that was.
  if (known.length < erasures.length) for (const { digest } of uploaded) digests.add(digest);
  const erased = (await AccessLedger.read(store, tenant)).erasedRuns;
  const [unreadable] = holdings.unreadableWithout(erased);
  if (unreadable) {
    yield `No dataset or upload was erased, since run ${unreadable} is damaged. Erase it, and reopen the tenant again.`;
    return;
  }
  const needed = holdings.neededWithout(erased);
  const isDue = (digest: string) => digests.has(digest) && !needed.has(digest) && !spared.has(digest);
  for (const digest of [...digests].filter(isDue))
    if (await eraseUpload(store, caller, digest)) yield `Erased the upload ${digest}.`;
  for (const { digest, actor } of uploaded)
    if (isDue(digest)) await uploads(store, tenant).delete([digest, actor]);
}
