import { setTimeout as sleep } from 'node:timers/promises';
import { Code, ConnectError, type ConnectRouter } from '@connectrpc/connect';
import { Health, HealthCheckResponse_ServingStatus as Status } from '../gen/grpc/health/v1/health_pb.js';

const WATCH_INTERVAL_MS = 500;

/** Adds gRPC health, for the whole server and for each service on the router. */
export function addHealthRoutes(router: ConnectRouter, isServing: () => boolean | Promise<boolean>): void {
  const statusOf = async (name: string): Promise<Status> => {
    if (name && !router.handlers.some(({ service }) => service.typeName === name))
      return Status.SERVICE_UNKNOWN;
    return (await isServing()) ? Status.SERVING : Status.NOT_SERVING;
  };
  router.service(
    Health,
    {
      async check({ service }) {
        const status = await statusOf(service);
        if (status === Status.SERVICE_UNKNOWN) throw new ConnectError('no such service', Code.NotFound);
        return { status };
      },
      async *watch({ service }, { signal }) {
        for (let sent: Status | undefined; !signal.aborted; await sleep(WATCH_INTERVAL_MS)) {
          const status = await statusOf(service);
          if (status !== sent) yield { status };
          sent = status;
        }
      },
    },
    // Probes carry no credentials.
    { requestGate: () => {}, readMaxBytes: 1024 },
  );
}
