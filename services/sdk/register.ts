import { setTimeout as sleep } from 'node:timers/promises';
import { Code, ConnectError, createClient } from '@connectrpc/connect';
import { createConnectTransport } from '@connectrpc/connect-node';
import { RegistryService } from '../../proto/gen/evalmesh/v1/registry_service_pb.js';
import { EvalmeshError } from '../../schemas/errors.js';

export interface RegisterOptions {
  /** The URL of `evalmesh serve`. */
  server: string;
  /** A key that may register services. */
  apiKey: string;
  /** Where the orchestrator reaches this process. Default: where it listens. */
  url?: string;
  /** Names of the orchestrator's own secrets for this endpoint: `env:NAME` or `file:/PATH`. */
  tokenRef?: string;
  caRef?: string;
  certRef?: string;
  keyRef?: string;
}

const WAIT_FOR_SERVER_MS = 30_000;

/** Adds this process as an endpoint. Returns the function that takes it out again. */
export async function register(options: RegisterOptions, ownUrl: string): Promise<() => Promise<void>> {
  const { server, apiKey, url = ownUrl, ...refs } = options;
  const client = createClient(
    RegistryService,
    createConnectTransport({ baseUrl: server, httpVersion: '1.1' }),
  );
  const headers = { authorization: `Bearer ${apiKey}` };
  const deadline = performance.now() + WAIT_FOR_SERVER_MS;
  for (;;) {
    try {
      const endpoint = { url, ...refs };
      const { services } = await client.registerEndpoint(
        { endpoint },
        { headers, timeoutMs: WAIT_FOR_SERVER_MS },
      );
      return async () => {
        // An endpoint that stays behind only fails its health check.
        await Promise.allSettled(
          services.map(({ registryId, version }) =>
            client.removeEndpoint({ registryId, version, url }, { headers, timeoutMs: 2000 }),
          ),
        );
      };
    } catch (error) {
      const { code, rawMessage } = ConnectError.from(error);
      if (code !== Code.Unavailable || performance.now() > deadline)
        throw new EvalmeshError('REGISTRATION_FAILED', `cannot register with ${server}: ${rawMessage}`);
      await sleep(500);
    }
  }
}
