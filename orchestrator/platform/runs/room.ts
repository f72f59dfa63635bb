// What a lack of room does to a run: a new one is refused, and one that has begun stops calling and waits.
import { must } from '../../core/plan/checks.js';
import { recentShortage, withRoom } from '../access/quota.js';
import { bookUsage } from '../access/usage.js';
import type { Activity } from './activity.js';
import { isRunId, StoredRun } from './documents.js';
import type { Orchestrator } from './orchestrator.js';
import { AWAITED } from './outage.js';

/** Repeating a submission needs no room, and is how its client finds the run again. */
export async function withRoomForRun<T>(
  orchestrator: Orchestrator,
  tenant: string,
  { runId = '', contractJson }: { runId?: string; contractJson: string },
  submit: () => Promise<T>,
): Promise<T> {
  const exists = isRunId(runId) && (await StoredRun.find(orchestrator.store, { tenant, runId }));
  return exists ? submit() : withRoom(orchestrator, tenant, Buffer.byteLength(contractJson), submit);
}

/** On a server, until there is room or the run is cancelled or handed over. A command has nobody to wait for. */
export async function awaitRoom(
  orchestrator: Orchestrator,
  tenant: string,
  activity: Activity,
): Promise<void> {
  if (!orchestrator.shared) return;
  for (let shortage = await recentShortage(orchestrator, tenant); shortage; ) {
    if (!(await activity.waitFor(must(AWAITED[shortage.code])))) break;
    shortage = await recentShortage(orchestrator, tenant);
  }
  activity.endWait();
}

/** When room runs out, the owner lets go of the run once the calls in flight are recorded. */
export function watchRoom(orchestrator: Orchestrator, tenant: string, activity: Activity) {
  let found: Error | undefined;
  return {
    /** It does not hold up the write that prompts it. */
    check(): void {
      void recentShortage(orchestrator, tenant).then((shortage) => {
        if (!shortage || activity.abort.signal.aborted) return;
        found = shortage;
        activity.handOver('drained');
      });
    },
    /** A server's next owner must find the same shortage, and wait. A command ends with it. */
    async explainRelease(): Promise<void> {
      if (found && !orchestrator.shared) throw found;
      if (found) await bookUsage(orchestrator.store.original);
    },
  };
}
