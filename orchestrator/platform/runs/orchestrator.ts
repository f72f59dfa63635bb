import { randomBytes } from 'node:crypto';
import type { Gate } from '../../core/calls/gate.js';
import type { ConnectedRegistry } from '../../proxies/directory/connected-registry.js';
import type { Store } from '../../store/store.js';
import type { RunRef } from '../../store/subjects.js';
import type { Activity } from './activity.js';
import type { Prepared } from './prepare.js';
import { RunIndex } from './run-index.js';

export interface OrchestratorOptions {
  store: Store;
  services: ConnectedRegistry;
  /**
   * Called just before a new run's first event, so that a crash after it cannot leave the run without an
   * owner.
   */
  reserve?(run: RunRef): Promise<void>;
  /**
   * Sees to it that a submitted run gets an owner.
   * It may be called again for the same run, and must close `prepared`.
   */
  dispatch(run: RunRef, prepared: Prepared): Promise<void>;
  /** On a shared server, versions are immutable and a queue looks after runs. On a laptop, neither is so. */
  shared?: boolean;
  /** Told when spans cannot be exported. Default: a line on stderr. */
  onTracingProblem?(message: string): void;
}

/** One process's share of the platform. All that it holds in memory can be lost. */
export interface Orchestrator extends OrchestratorOptions {
  /** Names this process in `run.claimed`. */
  owner: string;
  index: RunIndex;
  /** The runs that this process owns, by `keyOf`. */
  active: Map<string, Activity>;
  /** By tenant. */
  gates: Map<string, Map<string, Gate>>;
}

export function createOrchestrator(options: OrchestratorOptions): Orchestrator {
  return {
    ...options,
    owner: `replica-${randomBytes(4).toString('hex')}`,
    index: new RunIndex(options.store),
    active: new Map(),
    gates: new Map(),
  };
}

export const keyOf = ({ tenant, runId }: RunRef): string => JSON.stringify([tenant, runId]);
