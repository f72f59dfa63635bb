import type { ConnectRouter, HandlerContext } from '@connectrpc/connect';
import {
  type PlanRunRequest,
  RunService,
  type SubmitRunRequest,
  type UploadBlobRequest,
} from '../../../proto/gen/evalmesh/v1/run_service_pb.js';
import type { Contract } from '../../../schemas/contract.js';
import { EvalmeshError, InputError, refuse } from '../../../schemas/errors.js';
import { ReuseDepth } from '../../../schemas/event.js';
import { canonicalJson, parseJson } from '../../../schemas/json.js';
import { type Plan, Selection, Tags } from '../../../schemas/plan.js';
import { createValidator } from '../../../schemas/validate.js';
import { isTooManyValues, TOO_MANY_VALUES } from '../../../schemas/value-count.js';
import { expandContract } from '../../core/plan/expand.js';
import type { Principal } from '../access/keys.js';
import { AccessLedger } from '../access/ledger.js';
import { putUpload } from '../access/quota.js';
import { admitDataset, noteUpload } from '../access/uploads.js';
import { withhold } from '../access/withhold.js';
import { StoredRun } from '../runs/documents.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import type { RunRequest } from '../runs/prepare.js';
import { submissionOf } from '../runs/rerun.js';
import { withRoomForRun } from '../runs/room.js';
import { facetsOf } from '../runs/run-filter.js';
import { summarize } from '../runs/run-index.js';
import { storeUpload } from '../runs/spool.js';
import { cancelRun, runStatus, watchRun, withProgress } from '../runs/status.js';
import { planRun, submitRun } from '../runs/submit.js';
import { authorize } from './caller.js';
import type { FileReader } from './file-reader.js';
import { passUnbuffered, withHeartbeats } from './heartbeat.js';

const MAX_BLOB_BYTES = 4 * 2 ** 30;
const MAX_SOURCES = 100;
const depths = createValidator(ReuseDepth);
const selections = createValidator(Selection);
const tagShape = createValidator(Tags);

export function addRunRoutes(router: ConnectRouter, orchestrator: Orchestrator, readFiles: FileReader): void {
  const { store, index, shared } = orchestrator;
  /** A refusal names its place in the contract as that was sent. */
  async function admit<T>(
    caller: Principal,
    contractJson: string,
    use: (contract: Contract) => Promise<T>,
  ): Promise<T> {
    const { contract, locate } = expandContract(parseContract(contractJson));
    const { digest } = contract.dataset;
    if (shared && digest !== undefined) await admitDataset(store, caller, digest);
    return use(contract).catch((error) => {
      throw locate(error);
    });
  }

  async function upload({ tenant, actor }: Principal, content: AsyncIterable<Uint8Array>): Promise<string> {
    const digest = await storeUpload(store.blobs(tenant), withinLimit(content), (chunks, size) =>
      putUpload(orchestrator, tenant, chunks, size),
    );
    if (shared) await noteUpload(store, tenant, { digest, actor, uploadedMs: Date.now() });
    return digest;
  }

  async function preview(caller: Principal, request: PlanRunRequest, context: HandlerContext) {
    const { plan, planDigest, survey, notices } = await admit(caller, request.contractJson, (contract) =>
      planRun(orchestrator, caller, toRunRequest(contract, request, context)),
    );
    const calls = [
      ...plan.variants.map(({ variantId }, at) => ({ variantId, ...survey.variants[at] })),
      survey.scoring,
    ].map(({ cost, ...counts }) => ({ ...counts, costUsd: cost }));
    return { planDigest, planJson: canonicalJson(plan), reuse: reuseOf(plan), notices, calls };
  }

  router.service(RunService, {
    async uploadBlob(requests, context) {
      return { digest: await upload(authorize(context, 'dispatcher'), chunksOf(requests)) };
    },

    planRun(request, context) {
      const caller = authorize(context, 'dispatcher');
      if (request.files.length === 0) return preview(caller, request, context);
      if (request.contractJson) refuse(['files'], 'cannot stand beside contractJson; keep one');
      return readFiles(
        request.files,
        { upload: (content) => upload(caller, content), signal: context.signal },
        async ({ contractJson, ignoredColumns, leftOut }) => {
          const planned = await preview(caller, { ...request, contractJson }, context);
          if (leftOut.length > 0)
            planned.notices.push(
              `Left out of the workspace or artifact, since they may hold gold answers or secrets: ${leftOut.join(', ')}`,
            );
          return { ...planned, contractJson, ignoredColumns };
        },
      );
    },

    async submitRun(request, context) {
      const caller = authorize(context, 'dispatcher');
      const { tenant, runId, plan, notices } = await admit(caller, request.contractJson, (contract) =>
        withRoomForRun(orchestrator, caller.tenant, request, () =>
          submitRun(orchestrator, caller, toRunRequest(contract, request, context), request.runId),
        ),
      );
      const run = await runStatus(orchestrator, { tenant, runId });
      if (run.finishTime && (await AccessLedger.read(store, tenant)).erasedRuns.has(runId))
        await (await import('../operations/erasure.js')).eraseAgain(orchestrator, caller, runId);
      return { run, reuse: reuseOf(plan), notices };
    },

    async *watchRun({ runId, fromSequence }, context) {
      const { tenant } =
        fromSequence === undefined
          ? authorize(context, 'viewer', 'dispatcher')
          : authorize(context, 'auditor');
      const { signal } = context;
      passUnbuffered(context);
      if (fromSequence !== undefined) {
        yield { run: await runStatus(orchestrator, { tenant, runId }) };
        const batches = store.run(tenant, runId).events({ fromSequence, follow: true, signal });
        for await (const events of withHeartbeats(batches, () => [])) {
          yield { eventsJson: events.map((event) => JSON.stringify(event)) };
        }
      }
      const statuses = watchRun(orchestrator, { tenant, runId }, signal);
      for await (const run of withHeartbeats(statuses, (latest) => latest)) yield { run };
    },

    async getRun({ runId }, context) {
      const { tenant } = authorize(context, 'viewer', 'dispatcher');
      const stored = await StoredRun.open(store, { tenant, runId });
      const [plan, report, submission] = await Promise.all([
        stored.plan(),
        stored.report(),
        stored.submission(),
      ]);
      const run = await withProgress(orchestrator, tenant, summarize(stored, report, submission));
      return { run, planJson: canonicalJson(withhold(plan)), reportJson: report && canonicalJson(report) };
    },

    async listRuns(query, context) {
      const { tenant } = authorize(context, 'viewer', 'dispatcher', 'auditor');
      const { runs, nextPageToken } = await index.page(tenant, query);
      return {
        runs: await Promise.all(runs.map((run) => withProgress(orchestrator, tenant, run))),
        nextPageToken,
      };
    },

    async listRunFacets(_, context) {
      const { tenant } = authorize(context, 'viewer', 'dispatcher', 'auditor');
      return facetsOf((await index.all(tenant)).map(({ summary }) => summary));
    },

    getSubmission: ({ runId }, context) =>
      submissionOf(orchestrator, authorize(context, 'dispatcher'), runId),

    async cancelRun({ runId }, context) {
      return { run: await cancelRun(orchestrator, authorize(context, 'dispatcher'), runId) };
    },
  });
}

function toRunRequest(
  contract: Contract,
  request: PlanRunRequest | SubmitRunRequest,
  { requestHeader }: HandlerContext,
): RunRequest {
  const { reuse, partial, baseline } = request;
  const tags = 'tags' in request ? { ...request.tags } : {};
  const some = (names: string[]) => (names.length > 0 ? [...new Set(names)].sort() : undefined);
  const selection = {
    limit: partial?.limit,
    cohortIds: some(partial?.cohortIds ?? []),
    variantIds: some(partial?.variantIds ?? []),
  };
  if (reuse && reuse.moreRunIds.length >= MAX_SOURCES)
    refuse(
      ['reuse', 'moreRunIds'],
      `names over ${MAX_SOURCES} runs; build on the latest of each line`,
      'too-large',
    );
  return {
    contract,
    reuse: reuse && {
      runId: reuse.runId,
      moreRunIds: reuse.moreRunIds.length > 0 ? reuse.moreRunIds : undefined,
      fresh: reuse.fresh.length > 0 ? reuse.fresh : undefined,
      depth: reuse.depth === undefined ? undefined : depths.parse(reuse.depth, ['reuse', 'depth']),
    },
    partial: Object.values(selection).some((part) => part !== undefined)
      ? selections.parse(selection, ['partial'])
      : undefined,
    baseline: baseline && (baseline.runId ?? false),
    rescore: some(baseline?.fresh ?? []),
    tags: Object.keys(tags).length > 0 ? tagShape.parse(tags, ['tags']) : undefined,
    executeOnly: ('executeOnly' in request && request.executeOnly) || undefined,
    traceparent: requestHeader.get('traceparent')?.slice(0, 55),
  };
}

function reuseOf({ reuse }: Plan) {
  const [runId, ...moreRunIds] = reuse?.runIds ?? [];
  return reuse && { runId, moreRunIds, depth: reuse.depth, fresh: reuse.fresh };
}

function parseContract(text: string): unknown {
  try {
    return parseJson(text);
  } catch (error) {
    if (isTooManyValues(error))
      refuse(
        ['contractJson'],
        `${TOO_MANY_VALUES}; upload the samples, and send their digest`,
        'too-many-values',
      );
    if (error instanceof InputError) throw error;
    // The parser's own message quotes the text, which may be gold.
    return refuse(['contractJson'], 'is not JSON; send the contract as JSON text inside this string');
  }
}

async function* chunksOf(requests: AsyncIterable<UploadBlobRequest>): AsyncGenerator<Uint8Array> {
  for await (const { chunk } of requests) yield chunk;
}

async function* withinLimit(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > MAX_BLOB_BYTES)
      throw new EvalmeshError('LIMIT_EXCEEDED', 'an upload holds at most 4 GiB; split the dataset');
    yield chunk;
  }
}
