import type { Identity } from '../../proto/gen/evalmesh/v1/call_pb.js';
import type { Descriptor } from '../../schemas/service.js';
import type { Balancer } from './balancer.js';

export interface ProxyOptions {
  /** The run's W3C trace context, which every call carries. An invalid one is dropped. */
  traceparent?: string;
  /** Reads a workspace archive, for an executor that asks for it. */
  fetchResource?(digest: string): Promise<Uint8Array>;
}

export interface ProxyContext extends ProxyOptions {
  descriptor: Descriptor;
  identity: Identity;
  balancer: Balancer;
}
