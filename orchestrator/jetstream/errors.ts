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
