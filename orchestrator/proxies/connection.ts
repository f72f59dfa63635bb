import { create, type DescMessage, type DescMethodUnary, type MessageShape } from '@bufbuild/protobuf';
import { EvaluatorService } from '../../proto/gen/evalmesh/v1/evaluator_service_pb.js';
import { ExecutorService } from '../../proto/gen/evalmesh/v1/executor_service_pb.js';
import { JudgeService } from '../../proto/gen/evalmesh/v1/judge_service_pb.js';
import { formatSize, MAX_CALL_BYTES, textSize } from '../../proto/wire/limits.js';
import type { Address } from '../../registry/address.js';
import { InputError } from '../../schemas/errors.js';
import { type Descriptor, identityDigest, type ServiceKind } from '../../schemas/service.js';
import { CallError } from './call-error.js';
import { type CallOptions, type Channel, within } from './channel.js';
import { type Credentials, readCredentials } from './credentials.js';
import { createGrpcChannel } from './grpc-channel.js';
import { createJsonChannel } from './json-channel.js';
import { toDescriptor } from './messages.js';
import { Multiplexer } from './multiplexer.js';

const DESCRIBE_TIMEOUT_MS = 10_000;

const SERVICES = { executor: ExecutorService, evaluator: EvaluatorService, judge: JudgeService };

interface Description {
  descriptor: Descriptor;
  /** The service offers the stream, and so promises to check the identity on every call. */
  multiplex: boolean;
}

/** A way to call one kind of service at one address, and who answered when it was opened. */
export class Connection {
  readonly descriptor: Descriptor;
  readonly digest: string;
  readonly enforcesIdentity: boolean;
  readonly #kind: ServiceKind;
  readonly #channel: Channel;
  readonly #multiplexer?: Multiplexer;
  #openCalls = 0;
  #isRetired = false;

  /** Works out what the address speaks. Rejects with a `CallError`. */
  static async open(address: Address, kind: ServiceKind): Promise<Connection> {
    const credentials = await readCredentials(address);
    const { channel, description } = await probe(address.url, credentials, kind);
    if (!description.multiplex) return new Connection(kind, description, channel);
    const streaming = createGrpcChannel(address.url, credentials, { mayReconnect: true });
    try {
      const multiplexer = await Multiplexer.open(streaming, within(DESCRIBE_TIMEOUT_MS).signal);
      channel.close();
      return new Connection(kind, description, streaming, multiplexer);
    } catch {
      // Something on the way carries only HTTP/1.1, or no streams, or would cut this service's stream off.
      streaming.close();
      channel.askForHeartbeats?.();
      return new Connection(kind, description, channel);
    }
  }

  private constructor(
    kind: ServiceKind,
    described: Description,
    channel: Channel,
    multiplexer?: Multiplexer,
  ) {
    this.descriptor = described.descriptor;
    this.digest = identityDigest(described.descriptor);
    this.enforcesIdentity = described.multiplex;
    this.#kind = kind;
    this.#channel = channel;
    this.#multiplexer = multiplexer;
  }

  get protocol(): 'multiplex' | Channel['protocol'] {
    return this.#multiplexer ? 'multiplex' : this.#channel.protocol;
  }

  get isUsable(): boolean {
    return !this.#isRetired && !this.#multiplexer?.isEnded;
  }

  /** Whether the same service still answers. Rejects with a `CallError` when none does. */
  async isUnchanged(): Promise<boolean> {
    const { descriptor } = await this.#track(describeOn(this.#channel, this.#kind));
    return identityDigest(descriptor) === this.digest;
  }

  /** A call that each trial makes, on the stream when there is one. */
  call<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    request: MessageShape<I>,
    options: CallOptions,
    traceparent?: string,
  ): Promise<MessageShape<O>> {
    const size = textSize(request);
    if (size > MAX_CALL_BYTES) {
      const message = `the request is ${formatSize(size)}, over the limit of ${formatSize(MAX_CALL_BYTES)}`;
      return Promise.reject(new CallError('request-too-large', message));
    }
    if (!this.#multiplexer) return this.unary(method, request, options, traceparent);
    return this.#track(this.#multiplexer.call(method, request, size, options, traceparent));
  }

  /** A preflight, or an archive's upload. Only a stream that is fed carries these. */
  setUp: Channel['unary'] = (method, request, options, traceparent) =>
    this.#multiplexer?.isFed
      ? this.#track(this.#multiplexer.call(method, request, MAX_CALL_BYTES, options, traceparent))
      : this.unary(method, request, options, traceparent);

  unary: Channel['unary'] = (...call) => this.#track(this.#channel.unary(...call));

  /** Takes no more calls, and closes when those in flight have ended. */
  retire(): void {
    this.#isRetired = true;
    if (this.#openCalls === 0) this.close();
  }

  close(): void {
    this.#isRetired = true;
    this.#channel.close();
  }

  async #track<T>(call: Promise<T>): Promise<T> {
    this.#openCalls++;
    try {
      return await call;
    } catch (error) {
      // After these, another service may be listening, or a secret may have been rotated.
      if (['unavailable', 'transport-error', 'unauthenticated'].includes((error as CallError).code))
        this.#isRetired = true;
      throw error;
    } finally {
      if (--this.#openCalls === 0 && this.#isRetired) this.close();
    }
  }
}

/** JSON first, which every server but a pure gRPC one understands. */
async function probe(url: string, credentials: Credentials, kind: ServiceKind) {
  const attempt = async (channel: Channel) => {
    try {
      return { channel, description: await describeOn(channel, kind) };
    } catch (error) {
      channel.close();
      throw error;
    }
  };
  const isAnswer = ({ code }: CallError) => !['unavailable', 'transport-error', 'rpc-error'].includes(code);
  return attempt(createJsonChannel(url, credentials)).catch(async (jsonError: CallError) => {
    if (isAnswer(jsonError)) throw jsonError;
    return attempt(createGrpcChannel(url, credentials)).catch((grpcError: CallError) => {
      throw isAnswer(grpcError) ? grpcError : jsonError;
    });
  });
}

async function describeOn(channel: Channel, kind: ServiceKind): Promise<Description> {
  const method = SERVICES[kind].method.describe as typeof ExecutorService.method.describe;
  try {
    const response = await channel.unary(method, create(method.input), within(DESCRIBE_TIMEOUT_MS));
    if (!response.registryId) throw new CallError('unimplemented', 'its Describe gives no "registryId"');
    return { descriptor: toDescriptor(response), multiplex: response.multiplex };
  } catch (error) {
    if (error instanceof InputError) throw new CallError('invalid-reply', error.message);
    if (!(error instanceof CallError))
      throw new CallError('unauthenticated', 'its TLS secrets are not valid PEM');
    if (error.code !== 'cancelled') throw error;
    throw new CallError('timeout', `no answer to Describe in ${DESCRIBE_TIMEOUT_MS / 1000} s`);
  }
}
