import { type Call, type Failure, Usage } from '../../../schemas/calls.js';
import { InputError } from '../../../schemas/errors.js';
import { CODE_PATTERN } from '../../../schemas/fields.js';
import { canonicalJson } from '../../../schemas/json.js';
import { withSignal } from '../../../schemas/lazy-signal.js';
import type { Attempt } from '../../../schemas/record.js';
import { createValidator } from '../../../schemas/validate.js';
import { must } from '../plan/checks.js';
import type { RunState } from '../run/state.js';
import type { TracedCall } from '../run/tracer.js';
import type { Backlog, Ticket } from './backlog.js';
import { neverStarted } from './gate.js';
import type { TrialIds } from './keys.js';
import type { Answer, Operation } from './operation.js';
import { QUEUE_TIMEOUT, TIMED_OUT, underLimit } from './time-limit.js';

const MAX_MESSAGE_LENGTH = 2000;
const REPLY_FIELDS = new Set(['output', 'trace', 'usage', 'failure', 'classification', 'durationMs']);
const usageShape = createValidator(Usage);

export interface Answered {
  answer: Answer;
  attempt: Attempt;
}

/** One exchange with a service, and when it took place. */
interface Exchange {
  reply: Answer;
  startedAt: string;
  startMs: number;
  endMs: number;
  rateLimitedMs?: number;
  ticket?: Ticket;
  traced?: TracedCall;
}

/** Makes the attempt that follows the `earlier` ones, unless the run closes first. */
export async function makeAttempt(
  run: RunState,
  trial: TrialIds,
  operation: Operation,
  idempotencyKey: string,
  earlier: readonly Attempt[],
): Promise<Answered | undefined> {
  const { stalls } = run;
  const policy = run.sealed.plan.policy[operation.stage];
  const attemptNumber = earlier.length + 1;
  const timeoutMs = policy.timeoutMs ?? undefined;
  const backlog = backlogOf(run, operation);
  const isAlone = earlier.at(-1)?.error?.code === QUEUE_TIMEOUT.code;
  const turn = isAlone ? backlog?.acquireAlone() : backlog?.acquire();
  if (turn) await run.lifecycle.waitFor(turn);
  const call = { idempotencyKey, attemptNumber, timeoutMs };
  const exchange = await sendWhenAdmitted(run, trial, operation, call, backlog, isAlone);
  const wasHeldUp = exchange && backlog && noteEnd(backlog, exchange);
  if (turn) void turn.then(() => backlog?.release());
  else backlog?.release();
  if (!exchange) return undefined;

  const { reply, startedAt, startMs, endMs, rateLimitedMs } = exchange;
  const { durationMs, stalledMs } = timeOf(reply, endMs - startMs, stalls.atEnds(startMs, endMs));
  const answer = vet(reply);
  if (wasHeldUp && (await isQueueToBlame(run, backlog, exchange))) answer.failure = QUEUE_TIMEOUT;
  const fault = answer.failure ? undefined : operation.check?.(answer);
  if (fault) answer.failure = await fault;
  const attempt: Attempt = {
    attemptNumber,
    attemptStatus: answer.failure ? 'failed' : 'completed',
    startedAt,
    durationMs,
    stalledMs,
    overlapped: (operation.service.capabilities?.mayQueue && policy.maxConcurrency > 1) || undefined,
    rateLimitedMs,
    usage: answer.usage,
    error: answer.failure && errorOf(answer.failure),
  };
  if (reply === INTERRUPTED) attempt.attemptStatus = 'cancelled';
  // The service is told the limit too, and may be the first to give up.
  if (answer.failure?.code === 'timeout' && durationMs + (stalledMs ?? 0) >= 0.9 * (timeoutMs ?? Infinity))
    attempt.timeLimitMs = timeoutMs;
  const limited = underLimit(attempt, timeoutMs);
  exchange.traced?.end(limited, answer.output);
  return { answer, attempt: limited };
}

const mayCall = ({ lifecycle, budget }: RunState) => !lifecycle.isClosed && budget.hasTime();

/** A call that the service did not start is no attempt: it waits and goes again, off the clock. */
async function sendWhenAdmitted(
  run: RunState,
  trial: TrialIds,
  operation: Operation,
  call: Omit<Call, 'signal'>,
  backlog: Backlog | undefined,
  isAlone: boolean,
): Promise<Exchange | undefined> {
  const { lifecycle, stalls, options } = run;
  const policy = run.sealed.plan.policy[operation.stage];
  const { gate } = run.lane(operation.service);
  const dueMs = stalls.now();
  let wasLimited = false;
  for (let refusals = 0, since = 0, answersSeen = 0; ; refusals++) {
    const turn = gate.acquire();
    if (turn) await lifecycle.waitFor(turn);
    for (;;) {
      if (!mayCall(run)) return void Promise.resolve(turn).then(() => gate.release());
      const pauseMs = gate.pass(stalls.now());
      if (pauseMs === 0) break;
      wasLimited ||= gate.refusal(stalls.now()) === 'rate-limited';
      await sleep(run, pauseMs);
    }

    const startedAt = options.runtime.timestamp();
    let startMs = stalls.now();
    const restartClock = () => {
      startMs = stalls.now();
    };
    let stoppedMs: number | undefined;
    const stopClock = () => {
      stoppedMs = stalls.now();
    };
    const ticket = backlog?.send(startMs, must(call.timeoutMs), isAlone);
    const { idempotencyKey, attemptNumber, timeoutMs } = call;
    const sent = { idempotencyKey, attemptNumber, timeoutMs, restartClock, stopClock };
    const traced = options.tracer?.startCall(trial, operation, attemptNumber);
    const reply = await sendOnce(run, operation, sent, traced);
    const endMs = stoppedMs ?? stalls.now();
    if (neverStarted(reply.failure)) {
      if (ticket) backlog?.drop(ticket);
      since ||= endMs;
      wasLimited ||= reply.failure.code === 'rate-limited';
      const delayMs = gate.refused(reply.failure, { refusals, since, answersSeen }, policy, endMs);
      answersSeen = gate.answers;
      if (delayMs !== undefined) {
        traced?.end({ error: errorOf(reply.failure) });
        await sleep(run, delayMs);
        continue;
      }
    } else gate.answered();
    const rateLimitedMs = wasLimited ? rounded(startMs - dueMs) : undefined;
    return { reply, startedAt, startMs, endMs, rateLimitedMs, ticket, traced };
  }
}

/**
 * A service with workspaces runs each trial itself, so its calls compete but do not wait. A run that scores latency
 * makes one call at a time, unless load is what it asks for.
 */
function backlogOf(run: RunState, { stage, service }: Operation): Backlog | undefined {
  if (!service.capabilities?.mayQueue || service.capabilities.workspace) return undefined;
  const { plan, scorers } = run.sealed;
  const { timeoutMs } = plan.policy[stage];
  if (timeoutMs === null || (stage === 'execution' && scorers.some(({ reads }) => reads.latency)))
    return undefined;
  return run.queueGate(service).backlog(timeoutMs, run.stalls.now());
}

/** Returns whether the call timed out, and may have been held up by our other calls. */
function noteEnd(backlog: Backlog, { reply, ticket, startMs, endMs }: Exchange): boolean {
  const { failure } = reply;
  if (failure?.code === 'timeout') return backlog.timedOut(must(ticket), endMs);
  if (reply === INTERRUPTED || neverStarted(failure)) backlog.drop(must(ticket));
  else backlog.answered(must(ticket), endMs, timeOf(reply, endMs - startMs, 0).durationMs, !failure);
  return false;
}

async function isQueueToBlame(
  run: RunState,
  backlog: Backlog,
  { ticket, endMs }: Exchange,
): Promise<boolean> {
  let verdict: boolean | undefined = backlog.isToBlame(must(ticket), endMs) || undefined;
  while (verdict === undefined && mayCall(run)) {
    await sleep(run, must(ticket).timeoutMs / 20);
    verdict = backlog.isToBlame(must(ticket), endMs);
  }
  // A run that closed first cannot tell, and blames nobody.
  if (verdict === false) return false;
  backlog.overfilled(must(ticket), endMs);
  return true;
}

const rounded = (ms: number) => Math.round(ms * 1000) / 1000;

/** The service's own measure where it gave one, since ours includes whatever held us up. */
function timeOf(
  { durationMs }: Answer,
  elapsedMs: number,
  stalledMs: number,
): { durationMs: number; stalledMs?: number } {
  if (typeof durationMs === 'number' && durationMs >= 0)
    return { durationMs: rounded(Math.min(durationMs, elapsedMs)) };
  return {
    durationMs: rounded(Math.max(0, elapsedMs - stalledMs)),
    stalledMs: rounded(stalledMs) || undefined,
  };
}

/** Ends early if the run closes, or its time is up. */
export function sleep({ lifecycle, budget, options }: RunState, delayMs: number): Promise<void> {
  let cancel = () => {};
  const elapsed = new Promise<void>((resolve) => {
    cancel = options.runtime.setTimer(Math.min(delayMs, budget.remainingMs() + 2), resolve);
  });
  return lifecycle.waitFor(elapsed).finally(cancel);
}

const INTERRUPTED: Answer = { failure: { code: 'cancelled' } };

/**
 * Never rejects, and never waits for a service past the timeout or the run's abort. A late reply is dropped.
 */
function sendOnce(
  { lifecycle, stalls, options }: RunState,
  { stage, send }: Operation,
  call: Omit<Call, 'signal'>,
  traced: TracedCall | undefined,
): Promise<Answer> {
  return new Promise((resolve) => {
    const controller = new AbortController();
    const complete = <Request extends object>(request: Request) => {
      traced?.describe(request);
      return withSignal(
        Object.assign(request, call, traced && { traceparent: traced.traceparent }),
        controller,
      );
    };
    const settle = (answer?: Answer) => {
      cancelTimer?.();
      unlisten();
      resolve(
        typeof answer === 'object' && answer !== null
          ? answer
          : { failure: { code: 'invalid-reply', message: 'The reply is not an object.' } },
      );
    };
    const interrupt = (answer: Answer) => {
      settle(answer);
      controller.abort();
    };
    const thrown = (error: unknown) =>
      settle({
        failure: {
          code: stage === 'execution' ? 'executor-error' : 'evaluator-error',
          message: messageOf(error),
        },
      });
    // The limit counts only the time in which we could have read the reply.
    const deadline = stalls.awakeMs() + (call.timeoutMs ?? 0);
    const expire = () => {
      const leftMs = deadline - stalls.awakeMs();
      if (leftMs > 0) cancelTimer = options.runtime.setTimer(leftMs, expire);
      else interrupt({ failure: TIMED_OUT });
    };
    let cancelTimer =
      call.timeoutMs === undefined ? undefined : options.runtime.setTimer(call.timeoutMs, expire);
    const unlisten = lifecycle.whenAborted(() => interrupt(INTERRUPTED));
    try {
      Promise.resolve(send(complete)).then(settle, thrown);
    } catch (error) {
      thrown(error);
    }
  });
}

/**
 * A copy of the reply that its service cannot change.
 * Whatever a record could not hold exactly fails the call by name.
 */
function vet(reply: Answer): Answer {
  const { output, trace, usage, failure, classification } = reply;
  // Beside a field such as `error`, the output is probably no answer.
  for (const name in reply) {
    if (failure || REPLY_FIELDS.has(name) || reply[name as keyof Answer] === undefined) continue;
    const message = `The reply has the unknown field "${name}"; report trouble as "failure".`;
    return { failure: { code: 'invalid-reply', message } };
  }
  if (usage !== undefined && !usageShape.is(usage)) {
    const message = 'Token counts are whole numbers from 0, and a cost has an amount and a currency.';
    return { failure: failure ?? { code: 'usage-invalid', message } };
  }
  const copy = <T>(value: T, name: string): T =>
    value === undefined || (typeof value === 'string' && value.isWellFormed())
      ? value
      : JSON.parse(canonicalJson(value, [name]));
  try {
    return {
      output: copy(output, 'output'),
      trace: copy(trace, 'trace'),
      usage: copy(usage, 'usage'),
      failure,
      classification,
    };
  } catch (error) {
    const code = error instanceof InputError ? `reply-${error.issues[0]?.reasonCode}` : 'invalid-reply';
    return {
      usage: usage && { ...usage, details: undefined },
      failure: failure ?? { code, message: messageOf(error) },
    };
  }
}

function messageOf(thrown: unknown): string | undefined {
  return thrown instanceof Error || typeof thrown === 'string' ? String(thrown) : undefined;
}

/** The code goes to the journal, so anything that is not a short token stays in the gold message. */
function errorOf({ code, message }: Failure): Attempt['error'] {
  const isToken = typeof code === 'string' && CODE_PATTERN.test(code);
  const text = isToken ? message : [code, message].filter(Boolean).join(': ');
  return {
    code: isToken ? code : 'failure-code-invalid',
    message: text ? String(text).slice(0, MAX_MESSAGE_LENGTH).toWellFormed() : undefined,
  };
}
