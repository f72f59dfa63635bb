import { EvalmeshError } from '../../schemas/errors.js';

/** A later owner has claimed the run. Stop, and write nothing more. */
export class FencedError extends EvalmeshError {
  override name = 'FencedError';

  constructor(runId: string, epoch: number) {
    super('RUN_FENCED', `another process has taken over run ${runId} (epoch ${epoch})`);
  }
}

/** What is stored is not what was written. The message starts with the place. */
export class IntegrityError extends EvalmeshError {
  override name = 'IntegrityError';

  constructor(
    readonly place: string,
    readonly reason: string,
  ) {
    super('STORE_CORRUPT', `${place}: ${reason}`);
  }
}

/** The store itself is at fault, so work that passes over a damaged run must still stop for this. */
export function isStoreFailure(error: unknown): boolean {
  return error instanceof EvalmeshError && ['STORE_UNAVAILABLE', 'STORE_FULL'].includes(error.code);
}
