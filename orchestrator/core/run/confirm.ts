import { IDENTITY_CHANGED } from '../../../schemas/calls.js';
import { EvalmeshError } from '../../../schemas/errors.js';
import type { EvidenceRecord } from '../../../schemas/record.js';
import type { RunState } from './state.js';

/** How a run's owner waits for a service that is away. Without it, the run is suspended at once. */
export interface ServiceWait {
  /** Resolves when it is time to ask again, or with false to give up. */
  pause(serviceKey: string, awayMs: number): Promise<boolean>;
  end(): void;
}

interface Absence {
  service: string;
  error: EvalmeshError;
}

/** Before signing, makes sure that the services which any owner of the run called are still the sealed ones. */
export async function confirmCalled(run: RunState, wait?: ServiceWait): Promise<void> {
  const away = await findAway(run, [...run.called]);
  if (away.length === 0 || !mayCount(run)) return;
  // A service that never gave an answer has nothing to vouch for, and the report should show its failed calls.
  const answered = await findAnswered(run);
  await waitOut(
    run,
    away.filter(({ service }) => answered.has(service)),
    wait,
  );
}

export async function confirmService(run: RunState, service: string, wait?: ServiceWait): Promise<void> {
  await waitOut(run, await findAway(run, [service]), wait);
}

const mayCount = ({ lifecycle }: RunState) => (lifecycle.ending?.status ?? 'completed') === 'completed';

/** A service that is away is an outage, so a run that would otherwise count waits, or is left to be resumed. */
async function waitOut(run: RunState, absences: Absence[], wait?: ServiceWait): Promise<void> {
  const { lifecycle } = run;
  const { runtime, signal, suspend } = run.options;
  const startMs = runtime.now();
  let away = absences;
  while (away[0] && mayCount(run)) {
    const { service, error } = away[0];
    if (await wait?.pause(service, runtime.now() - startMs))
      away = await findAway(
        run,
        away.map((each) => each.service),
      );
    else if (suspend?.aborted) lifecycle.end('closed', { status: 'suspended' });
    else if (signal?.aborted) lifecycle.end('aborted', { status: 'cancelled' });
    else lifecycle.end('closed', { status: 'suspended', error });
  }
  wait?.end();
}

async function findAway(run: RunState, services: string[]): Promise<Absence[]> {
  const ask = async (service: string) => {
    try {
      await run.options.confirmService?.(service);
    } catch (error) {
      if (!(error instanceof EvalmeshError)) throw error;
      if (error.code !== IDENTITY_CHANGED) return [{ service, error }];
      run.doubt('infrastructure', error.message, service);
    }
    return [];
  };
  return (await Promise.all(services.map(ask))).flat();
}

async function findAnswered(run: RunState): Promise<Set<string | undefined>> {
  const services = new Set<string | undefined>();
  for await (const records of run.options.evidence.read()) {
    for (const { text } of records) {
      const record: EvidenceRecord = JSON.parse(text);
      if (record.recordKind !== 'call' || record.reusedFrom) continue;
      if (record.attempts.some(({ error, late }) => !error || late)) services.add(run.serviceOf(record));
    }
  }
  return services;
}
