import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Address } from '../../../../../registry/address.js';
import type {
  Call,
  EvaluateReply,
  Evaluator,
  ExecuteCall,
  ExecuteReply,
  Executor,
  Failure,
  Judge,
} from '../../../../../schemas/calls.js';
import { canonicalJson } from '../../../../../schemas/json.js';
import type { Capabilities, Descriptor, ServiceKind } from '../../../../../schemas/service.js';
import { must } from '../../../../core/plan/checks.js';
import { Balancer } from '../../../../proxies/balancer.js';
import { Connection } from '../../../../proxies/connection.js';
import type { Described } from '../../../../proxies/describe.js';
import { Endpoint } from '../../../../proxies/endpoint.js';
import { createProxy } from '../../../../proxies/proxy.js';
import { type Question, toEvaluateCall, toExecuteCall, toJudgeCall } from './questions.js';

/** A reply of any kind of service. */
export type Answer = ExecuteReply & EvaluateReply & { durationMs: number };

interface AskOptions {
  /** Cancels the call this long after it was sent. */
  cancelAfterMs?: number;
  /** Whether to wait and go again when the service is busy, as a run does. Default true. */
  patient?: boolean;
}

/** The service under test, called through the same proxy as in a run. */
export class Subject {
  /** Every answer that was no failure, for the checks that look at them all. */
  readonly successes: Answer[] = [];
  /** The workspaces that the service may ask for. One is dropped when it does. */
  readonly archives = new Map<string, Uint8Array>();
  readonly kind: ServiceKind;
  readonly descriptor: Descriptor;
  readonly capabilities: Capabilities;
  readonly proxy: Partial<Executor & Evaluator & Judge>;
  callCount = 0;
  private readonly endpoint: Endpoint;

  constructor(
    { kind, descriptor }: Described,
    readonly address: Address,
    /** What each call asks, unless it says otherwise. */
    readonly question: Question,
    private readonly timeoutMs: number,
  ) {
    this.kind = kind;
    this.descriptor = descriptor;
    this.capabilities = descriptor.capabilities ?? {};
    this.endpoint = new Endpoint(address.url, () => Connection.open(address, kind));
    this.proxy = createProxy(kind, descriptor, new Balancer(descriptor, () => [this.endpoint]), {
      fetchResource: async (digest) => {
        const archive = must(this.archives.get(digest));
        this.archives.delete(digest);
        return archive;
      },
    });
  }

  close(): void {
    this.endpoint.close();
  }

  createCall(): Call {
    const { timeoutMs } = this;
    return {
      signal: AbortSignal.timeout(timeoutMs),
      timeoutMs,
      idempotencyKey: randomUUID(),
      attemptNumber: 1,
    };
  }

  executeCall(changes: Partial<Question> = {}): ExecuteCall {
    return toExecuteCall({ ...this.question, ...changes }, this.createCall(), this.descriptor);
  }

  /** One whole trial, with its own session if the service has them. */
  async ask(
    changes: Partial<Question> = {},
    { cancelAfterMs, patient = true }: AskOptions = {},
  ): Promise<Answer> {
    const start = performance.now();
    const call = {
      ...this.createCall(),
      ...(cancelAfterMs && { signal: AbortSignal.timeout(cancelAfterMs) }),
    };
    let reply = await this.send({ ...this.question, ...changes }, call);
    for (let delayMs = 20; patient && reply.failure?.code === 'rate-limited'; delayMs *= 1.5) {
      const waitMs = Math.max(delayMs, reply.failure.retryAfterMs ?? 0);
      if (performance.now() + waitMs > start + this.timeoutMs) break;
      await sleep(waitMs);
      reply = await this.send({ ...this.question, ...changes }, call);
    }
    if (reply.failure?.code === 'cancelled' && call.signal.aborted && !cancelAfterMs)
      reply = { failure: { code: 'timeout', message: `no reply in ${this.timeoutMs} ms` } };
    const answer = { ...reply, durationMs: performance.now() - start };
    if (!answer.failure) this.successes.push(answer);
    return answer;
  }

  /** One call after another. A failure is thrown, and becomes the finding of the check that asked. */
  async askEach(questions: Partial<Question>[]): Promise<Answer[]> {
    const answers = [];
    for (const question of questions) answers.push(succeeded(await this.ask(question)));
    return answers;
  }

  private async send(question: Question, call: Call): Promise<ExecuteReply & EvaluateReply> {
    this.callCount++;
    const { proxy } = this;
    if (proxy.evaluate) return proxy.evaluate(toEvaluateCall(question, call));
    if (proxy.invoke) return proxy.invoke(toJudgeCall(question, call));
    const trial = toExecuteCall(question, call, this.descriptor);
    if (proxy.execute) return proxy.execute(trial);
    const session = await proxy.openSession?.(trial);
    if (!session || 'failure' in session) return { failure: session?.failure };
    try {
      return await session.execute(trial);
    } finally {
      await session.close();
    }
  }
}

export class CallFailed extends Error {
  constructor(readonly failure: Failure) {
    super(explain(failure));
  }
}

export function succeeded<Reply extends object>(reply: Reply): Exclude<Reply, { failure: Failure }> {
  if ('failure' in reply && reply.failure) throw new CallFailed(reply.failure as Failure);
  return reply as Exclude<Reply, { failure: Failure }>;
}

export function explain({ code, message }: Failure): string {
  return message ? `${code} (${message.slice(0, 300)})` : code;
}

/** What a run would score. Usage, traces and an evaluator's evidence may differ between equal answers. */
export function contentOf({ output = null, results }: ExecuteReply & EvaluateReply): string {
  const scores = results?.map(({ metricId, resultKind = 'score', value }) => ({
    metricId,
    resultKind,
    value,
  }));
  return canonicalJson(scores?.sort((a, b) => (a.metricId < b.metricId ? -1 : 1)) ?? output);
}

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));
