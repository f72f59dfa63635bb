// A server's log and metrics.
// Both take only ids and codes, and the metrics no id at all, since they need no key.
import { type DestinationStream, destination, type LevelWithSilent, pino, stdTimeFunctions } from 'pino';
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry, register } from 'prom-client';
import { EvalmeshError, InputError } from '../../../schemas/errors.js';
import type { EventData } from '../../../schemas/event.js';
import { AUDIT_STREAM, BLOB_STREAM, EVIDENCE_STREAM, type RunRef } from '../../store/subjects.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { WORK_STREAM } from '../runs/queue.js';
import { probe, shared } from './probes.js';

export interface MonitorOptions {
  /** Default `info`. */
  logLevel?: LevelWithSilent;
  /** Default: standard error. */
  logDestination?: DestinationStream;
}

/** What the log and the metrics learn of a call. Nothing in it comes from the request's body. */
export interface ApiCall {
  /** Absent for what needs no key. */
  rpc?: string;
  tenant?: string;
  actor?: string;
  /** `OK`, or an error's code. */
  code: string;
  durationMs: number;
}

export interface Monitor {
  onCall(call: ApiCall): void;
  onFinish(run: RunRef, outcome: EventData<'run.finished'>): void;
  onError(error: unknown, about?: Partial<RunRef>): void;
  /** In Prometheus's text format. */
  metrics(): Promise<string>;
}

// The process has one set of these, however many replicas it holds.
collectDefaultMetrics();

export function createMonitor(orchestrator: Orchestrator, options: MonitorOptions): Monitor {
  const log = pino(
    {
      level: options.logLevel ?? 'info',
      base: { replica: orchestrator.owner },
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    options.logDestination ?? destination(2),
  );
  const registry = new Registry();
  const metric = (name: string, help: string, ...labelNames: string[]) => ({
    name: `evalmesh_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const requests = new Counter(metric('api_requests_total', 'API calls that have ended', 'rpc', 'code'));
  const durations = new Histogram(metric('api_request_seconds', 'How long API calls took', 'rpc'));
  const errors = new Counter(metric('errors_total', 'Errors that were logged', 'code'));
  const finished = new Counter(
    metric('runs_finished_total', 'Runs that this replica saw to their end', 'status'),
  );
  const active = new Gauge(metric('runs_active', 'Runs that this replica owns'));
  const blocked = new Gauge(metric('runs_blocked', 'Of those, the ones that wait for a service'));
  const trials = new Gauge(metric('trials', 'The trials of those runs', 'state'));
  const unfinished = new Gauge(metric('runs_unfinished', 'Runs queued or running, on all replicas'));
  const storeUp = new Gauge(metric('store_up', 'Whether every stream answered'));
  const storeBytes = new Gauge(metric('store_bytes', 'The size of one copy of a stream', 'stream'));
  const storeFree = new Gauge(metric('store_free_bytes', 'The room that is left for uploads and calls'));

  async function measureStore(): Promise<void> {
    const { manager, room } = orchestrator.store.broker;
    const names = [AUDIT_STREAM, EVIDENCE_STREAM, BLOB_STREAM, WORK_STREAM];
    const [infos] = await Promise.all([
      probe(Promise.all(names.map((name) => manager.streams.info(name)))),
      room.refresh(0),
    ]);
    storeFree.set(room.free);
    storeUp.set(infos ? 1 : 0);
    for (const { config, state } of infos ?? []) {
      if (config.name === WORK_STREAM) unfinished.set(state.messages);
      else storeBytes.set({ stream: config.name }, state.bytes);
    }
  }

  function measureRuns(): void {
    const beats = [...orchestrator.active.values()].map((activity) => activity.heartbeat());
    active.set(beats.length);
    blocked.set(beats.filter(({ waitingFor }) => waitingFor).length);
    for (const state of ['total', 'completed', 'failed'] as const)
      trials.set(
        { state },
        beats.reduce((sum, { progress }) => sum + progress[state], 0),
      );
  }

  return {
    onCall(call) {
      const { rpc = '', code, durationMs } = call;
      requests.inc({ rpc, code });
      durations.observe({ rpc }, durationMs / 1000);
      log.info({ ...call, durationMs: Math.round(durationMs) }, 'call');
    },
    onFinish({ tenant, runId }, { runStatus, errorCode }) {
      finished.inc({ status: runStatus });
      log.info({ tenant, runId, status: runStatus, code: errorCode }, 'run finished');
    },
    onError(error, about) {
      const safe = describeSafely(error);
      errors.inc({ code: safe.code });
      log.error({ tenant: about?.tenant, runId: about?.runId, ...safe }, 'error');
    },
    metrics: shared(async () => {
      await measureStore();
      measureRuns();
      return `${await registry.metrics()}${await register.metrics()}`;
    }),
  };
}

/**
 * A refusal can quote its input, and a parser's error the text that it read, so their messages are left out.
 */
function describeSafely(error: unknown): { code: string; reason?: string; type?: string; stack?: string[] } {
  if (error instanceof InputError) return { code: error.code };
  if (error instanceof EvalmeshError) return { code: error.code, reason: error.message };
  if (!(error instanceof Error)) return { code: 'INTERNAL' };
  const stack = error.stack?.replace(error.message, '').match(/(?<=^ {4}at ).*/gm) ?? [];
  const { syscall, code } = error as NodeJS.ErrnoException;
  return { code: 'INTERNAL', type: error.name, reason: syscall && `${syscall}: ${code}`, stack };
}
