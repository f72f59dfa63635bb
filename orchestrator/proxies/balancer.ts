import { type Failure, IDENTITY_CHANGED, IDENTITY_UNCONFIRMED, type Reply } from '../../schemas/calls.js';
import { EvalmeshError } from '../../schemas/errors.js';
import { type Descriptor, identityDigest, serviceKey } from '../../schemas/service.js';
import { CallError } from './call-error.js';
import type { CallOptions } from './channel.js';
import type { Connection } from './connection.js';
import type { Endpoint } from './endpoint.js';

export type Send<R> = (connection: Connection, endpoint: Endpoint) => Promise<R>;

const HEALTH_INTERVAL_MS = 2000;

/** Failures that say nothing of the service's other endpoints, and that started no work. */
const TRY_ANOTHER = ['unavailable', 'unauthenticated', 'endpoint-not-allowed', IDENTITY_CHANGED];

/** Spreads one run's calls over a service's endpoints, and holds those to the sealed identity. */
export class Balancer {
  readonly digest: string;
  readonly #descriptor: Descriptor;
  readonly #endpoints: () => readonly Endpoint[];
  /** The endpoints called that do not check the identity themselves, with their revision then. */
  readonly #trusted = new Map<Endpoint, number>();
  /** Whether an endpoint that does check it has replied. */
  #isEnforced = false;

  constructor(descriptor: Descriptor, endpoints: () => readonly Endpoint[]) {
    this.digest = identityDigest(descriptor);
    this.#descriptor = descriptor;
    this.#endpoints = endpoints;
  }

  /** The endpoints not known to be down or to serve something else; failing that, all of them. */
  candidates(): readonly Endpoint[] {
    const all = this.#endpoints();
    if (all.length < 2) return all;
    for (const endpoint of all) endpoint.checkIfOlder(HEALTH_INTERVAL_MS);
    const healthy = all.filter((endpoint) => this.#isHealthy(endpoint));
    return healthy.length ? healthy : all;
  }

  get healthyCount(): number {
    let count = 0;
    for (const endpoint of this.#endpoints()) if (this.#isHealthy(endpoint)) count++;
    return count;
  }

  /** Sends to the least loaded endpoint, and to the next for as long as the call has not started. */
  call<R extends Reply>(options: CallOptions, send: Send<R>): Promise<R | { failure: Failure }> {
    const all = this.#endpoints();
    return all.length === 1 && all[0] ? this.callAt(all[0], options, send) : this.#callAny(options, send);
  }

  async #callAny<R extends Reply>(options: CallOptions, send: Send<R>): Promise<R | { failure: Failure }> {
    let failure: Failure | undefined;
    let full: Failure | undefined;
    const limit = this.#descriptor.capabilities?.maxInFlight ?? 1;
    for (let left = this.candidates(); left.length > 0; ) {
      const endpoint = left.reduce((best, next) => (load(next) < load(best) ? next : best));
      // The caller's window may still count an endpoint that has just gone.
      if (endpoint.calls >= limit) return { failure: full ?? { code: 'rate-limited' } };
      const reply = await this.callAt(endpoint, options, send);
      // Handlers that outlive their calls can fill an endpoint that looks idle from here.
      if (reply.failure?.code === 'rate-limited' && reply.failure.retryAfterMs === undefined)
        full = reply.failure;
      else if (!reply.failure || !TRY_ANOTHER.includes(reply.failure.code)) return reply;
      // An endpoint that is only down may come back as the right service.
      else if (failure?.code !== 'unavailable') failure = reply.failure;
      left = left.filter((other) => other !== endpoint);
    }
    return { failure: full ?? failure ?? { code: 'unavailable', message: 'the service has no endpoint' } };
  }

  async callAt<R>(
    endpoint: Endpoint,
    options: CallOptions,
    send: Send<R>,
  ): Promise<R | { failure: Failure }> {
    endpoint.calls++;
    try {
      let connection = endpoint.connection;
      if (
        connection?.digest !== this.digest ||
        !(connection.enforcesIdentity || this.#isVouchedFor(endpoint))
      ) {
        connection = await endpoint.check().catch(toUnstarted);
        if (options.signal.aborted) return { failure: { code: 'cancelled' } };
        options.restartClock?.();
      }
      const swapped = connection.digest === this.digest ? this.#findSwapped() : endpoint;
      if (swapped) return { failure: { code: IDENTITY_CHANGED, message: this.#explainSwap(swapped) } };
      if (!connection.enforcesIdentity) this.#trusted.set(endpoint, endpoint.revision);
      const reply = await send(connection, endpoint);
      this.#isEnforced ||= connection.enforcesIdentity;
      return reply;
    } catch (error) {
      if (error instanceof CallError) return { failure: error.failure };
      throw error;
    } finally {
      endpoint.calls--;
    }
  }

  /**
   * Describes the service again, unless it checked each call itself. An endpoint that has gone is vouched for by
   * any that answers. With no reply of its own to go by, this cannot know what an earlier owner of the run called.
   */
  async confirmIdentity(): Promise<void> {
    if (this.#isEnforced && this.#trusted.size === 0) return;
    const called = await describeAll([...this.#trusted.keys()]);
    const answers = called.length > 0 ? called : await describeAll(this.#endpoints());
    const isVouchedFor = answers.some(({ connection }) => connection.digest === this.digest);
    const stranger =
      isVouchedFor || this.#trusted.size > 0
        ? undefined
        : answers.find(({ connection }) => !connection.enforcesIdentity)?.endpoint;
    const swapped = this.#findSwapped() ?? stranger;
    if (swapped) throw new EvalmeshError(IDENTITY_CHANGED, this.#explainSwap(swapped));
    if (isVouchedFor) return;
    throw new EvalmeshError(
      IDENTITY_UNCONFIRMED,
      `${serviceKey(this.#descriptor)} does not answer, and the run cannot end until it shows that it is still the same service; start it again, and resume the run`,
    );
  }

  /** Trust lapses, or a swap that is undone before the run ends would never be seen. */
  #isVouchedFor(endpoint: Endpoint): boolean {
    return this.#trusted.has(endpoint) && performance.now() - endpoint.checkedAt < HEALTH_INTERVAL_MS;
  }

  #isHealthy({ error, digest = this.digest }: Endpoint): boolean {
    return !error && digest === this.digest;
  }

  #findSwapped(): Endpoint | undefined {
    for (const [endpoint, revision] of this.#trusted) if (endpoint.revision !== revision) return endpoint;
    return undefined;
  }

  #explainSwap({ url }: Endpoint): string {
    return `${url} stopped being the ${serviceKey(this.#descriptor)} that the plan sealed; give a changed service a new version`;
  }
}

/** The endpoints that answer, and who does. */
async function describeAll(endpoints: readonly Endpoint[]) {
  const checks = await Promise.allSettled(
    endpoints.map(async (endpoint) => ({ endpoint, connection: await endpoint.checkAfresh() })),
  );
  return checks.flatMap((check) => (check.status === 'fulfilled' ? check.value : []));
}

const load = ({ calls, sessions }: Endpoint) => calls + sessions;

/** However a check fails, the call behind it has not started. */
function toUnstarted(error: CallError): never {
  throw TRY_ANOTHER.includes(error.code) ? error : new CallError('unavailable', error.message);
}
