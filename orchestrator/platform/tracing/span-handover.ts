// Hands finished spans to a process of their own. The SDK's exporters retry for seconds on timers that hold a
// process open, so in ours an absent collector would delay every command. That one can outlive us instead.
import { type ChildProcess, spawn } from 'node:child_process';
import { createRequire } from 'node:module';
import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import type { SpanContext } from '@opentelemetry/api';
import type { ReadableSpan, SpanProcessor } from '@opentelemetry/sdk-trace-base';
import { isObject, tryParseJson } from '../../../schemas/json.js';
import type { Settings } from './settings.js';

const BATCH_SIZE = 256;
const BATCH_DELAY_MS = 200;
const MAX_UNSENT_BYTES = 64 * 2 ** 20;
/** A container ends with its first process, so a collector that is well gets this long to take the last spans. */
const EXIT_WAIT_MS = 500;
const REPEAT_PROBLEM_MS = 60_000;

export type SpanData = Omit<ReadableSpan, 'spanContext' | 'resource' | 'instrumentationScope'> & {
  context: SpanContext;
};
/** Each is a line of JSON. Node's own channel would lose what a sender had not read when we exit. */
export type ToSender = { spans: SpanData[]; flush: boolean };
export type FromSender = { problem: string } | { flushed: true };

export class SpanHandover implements SpanProcessor {
  readonly #sender: ChildProcess;
  readonly #reportedAt = new Map<string, number>();
  #spans: SpanData[] = [];
  #timer: NodeJS.Timeout | undefined;
  #isAlive = true;
  #openFlushes = 0;
  #exitTimer: NodeJS.Timeout | undefined;

  constructor(
    settings: Settings,
    private readonly onProblem: (message: string) => void,
  ) {
    const program = createRequire(import.meta.url).resolve('#entry/span-sender');
    // Detached, so that Ctrl-C does not reach it, and it sends what an interrupted run did.
    this.#sender = spawn(process.execPath, [program, JSON.stringify(settings)], {
      detached: true,
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    const lost = () => {
      this.#isAlive = false;
      this.report('the process that sends spans has stopped; the next run starts another');
    };
    this.#sender.on('error', lost).on('exit', lost).stdin?.on('error', lost);
    const replies = this.#sender.stdout as Socket;
    createInterface(replies.unref()).on('line', (line) => {
      // A module that NODE_OPTIONS loads there may print lines of its own.
      const message = tryParseJson(line);
      if (!isObject(message)) return;
      if (typeof message.problem === 'string') this.report(message.problem);
      else if (message.flushed && --this.#openFlushes === 0) clearTimeout(this.#exitTimer);
    });
    this.#sender.unref();
    process.once('beforeExit', () => this.#waitBriefly());
  }

  get isAlive(): boolean {
    return this.#isAlive;
  }

  report(problem: string): void {
    const kind = problem.replace(/\d+/g, '');
    if (performance.now() - (this.#reportedAt.get(kind) ?? -Infinity) < REPEAT_PROBLEM_MS) return;
    this.#reportedAt.set(kind, performance.now());
    this.onProblem(problem);
  }

  onStart(): void {}

  onEnd(span: ReadableSpan): void {
    if (this.#spans.push(dataOf(span)) >= BATCH_SIZE) this.#send(false);
    else this.#timer ??= setTimeout(() => this.#send(false), BATCH_DELAY_MS).unref();
  }

  /** Does not wait for the collector. */
  async forceFlush(): Promise<void> {
    this.#openFlushes++;
    this.#send(true);
  }

  async shutdown(): Promise<void> {}

  #send(flush: boolean): void {
    clearTimeout(this.#timer);
    const message: ToSender = { spans: this.#spans, flush };
    [this.#spans, this.#timer] = [[], undefined];
    const { stdin } = this.#sender;
    if (!stdin || !this.#isAlive) return;
    if (flush || stdin.writableLength < MAX_UNSENT_BYTES) stdin.write(`${JSON.stringify(message)}\n`);
    else this.report('spans were dropped, since they are made faster than they can be sent');
  }

  #waitBriefly(): void {
    if (this.#openFlushes === 0 || !this.isAlive) return;
    const leave = () =>
      this.report('the collector has not taken the last spans yet; a background process goes on trying');
    this.#exitTimer = setTimeout(leave, EXIT_WAIT_MS);
  }
}

const dataOf = (span: ReadableSpan): SpanData => ({
  context: span.spanContext(),
  parentSpanContext: span.parentSpanContext,
  name: span.name,
  kind: span.kind,
  startTime: span.startTime,
  endTime: span.endTime,
  duration: span.duration,
  ended: span.ended,
  status: span.status,
  attributes: span.attributes,
  links: span.links,
  events: span.events,
  droppedAttributesCount: span.droppedAttributesCount,
  droppedEventsCount: span.droppedEventsCount,
  droppedLinksCount: span.droppedLinksCount,
});
