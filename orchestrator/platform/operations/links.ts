// Which stored runs took calls from which. A saved result knows others by the ids that they had in the
// library, which several results may share and which a run in the store may have taken.

import type { Plan } from '../../../schemas/plan.js';
import type { Report } from '../../../schemas/report.js';
import type { Submission } from '../../../schemas/submission.js';
import type { StoredRun } from '../runs/documents.js';

export interface Links {
  /** The runs that it took calls from, or may yet. */
  sourceIds: string[];
  /** The runs that made those calls, where its report says. */
  originIds?: string[];
}

/** The little of a run's documents that links it to others. */
export type Surveyed = ReturnType<typeof toSurveyed>;

export function toSurveyed(
  run: StoredRun,
  { submission, plan, report }: { submission?: Submission; plan?: Plan; report?: Report },
) {
  const asked = submission?.reuse && [submission.reuse.runId, ...(submission.reuse.moreRunIds ?? [])];
  const named = plan?.reuse?.runIds ?? asked ?? [report?.provenance.reused?.runId ?? []].flat();
  const origins = report?.reuse?.sources;
  const { retried } = report?.bundles.execution ?? {};
  const execution = report?.bundleDigests.execution;
  return {
    run,
    ...run.times(report),
    ownId: report?.runId ?? run.ref.runId,
    named: plan?.baseline ? [...named, plan.baseline.runId] : named,
    hasFailures: report?.failures.length !== 0,
    origins,
    /** Without a list of origins, a run that was built on others may hold anyone's. */
    holdsCallsOf: (runId: string) =>
      runId === run.ref.runId || (origins?.some((origin) => origin.runId === runId) ?? named.length > 0),
    /** The execution that it made, and those that it holds. */
    made: report?.bundles.execution.runId === report?.runId ? execution : undefined,
    held: [execution, retried?.bundleDigest, retried?.first.bundleDigest].filter(
      (each) => each !== undefined,
    ),
  };
}

export function linkRuns(runs: readonly Surveyed[]): (child: Surveyed) => Links {
  /** Under their ids in the library and in the store, and under the execution that they made. */
  const saved = new Map<string | undefined, Surveyed[]>();
  for (const each of runs.filter(({ run }) => run.isSaved))
    for (const name of new Set([each.ownId, each.run.ref.runId, each.made]))
      if (!saved.get(name)?.push(each)) saved.set(name, [each]);
  const savedAs = (name: string) => saved.get(name) ?? [];
  const idsOf = (some: Surveyed[]) => some.map(({ run }) => run.ref.runId);
  const savedIds = new Set(idsOf([...saved.values()].flat()));

  const byId = new Map(runs.map((each) => [each.run.ref.runId, each]));

  return ({ run, named, origins, held, hasFailures }) => {
    const originIds = origins?.flatMap(({ runId, time }) => [
      ...(run.isSaved || savedIds.has(runId) ? [] : [runId]),
      ...idsOf(
        savedAs(runId).filter(
          ({ createTime, finishTime = time }) => createTime <= time && time <= finishTime,
        ),
      ),
    ]);
    // A call that is made again keeps the messages of its earlier failures, whichever source they are from.
    const mayHaveGiven = (source: Surveyed | undefined) =>
      !origins || hasFailures || origins.some(({ runId }) => !source || source.holdsCallsOf(runId));
    if (!run.isSaved) return { sourceIds: named.filter((runId) => mayHaveGiven(byId.get(runId))), originIds };
    const sharesCalls = (parent: Surveyed) =>
      parent.held.some((digest) => held.includes(digest)) ||
      parent.origins?.some((theirs) => origins?.some(({ runId }) => runId === theirs.runId));
    const parents = [...held.flatMap(savedAs), ...named.flatMap(savedAs).filter(sharesCalls)];
    return { sourceIds: idsOf(parents), originIds };
  };
}
