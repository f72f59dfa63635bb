// The services of one process share its thread. While an evaluator or a judge blocks it, an executor's call
// cannot end, and nobody can tell afterwards when it would have. So the two take turns.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ServiceKind } from '../../schemas/service.js';
import type { Ticket } from './admission.js';

/** Nobody waits for a call that is older than this, since a block is a small part of its time. */
const TURN_MS = 1000;
const BLOCKING_MS = 10;
/** A call that ends this soon after a block was held up by it. */
const RESUMING_MS = 5;

interface Call {
  startMs: number;
}

/** What the services of one process are doing. */
export class Thread {
  servesExecutor = false;
  readonly executing = new Set<Call>();
  readonly blocking = new Set<Call>();
  /** Calls that may block, and wait for their turn. */
  waiting = 0;
  /** The time that evaluators and judges took in the event loop's latest pass in which they ran. */
  stall = { startMs: 0, endMs: 0, blockedMs: 0, isOver: true };

  noteBlock(startMs: number, endMs: number): void {
    if (this.stall.isOver) {
      const stall = { startMs, endMs, blockedMs: 0, isOver: false };
      this.stall = stall;
      setImmediate(() => (stall.isOver = true));
    }
    this.stall.endMs = endMs;
    this.stall.blockedMs += endMs - startMs;
  }
}

/** One service's use of the thread. */
export interface Share {
  /** Starts a call in its turn, which is at once unless the other side is at work. */
  inTurn<T>(ticket: Ticket, start: () => Promise<T>): Promise<T>;
  /** The time since a call's start, less a block that kept it from ending. */
  timeSince(startMs: number): number;
}

const processThread = new Thread();

export function createShare(kind: ServiceKind, thread = processThread): Share {
  return kind === 'executor' ? executorShare(thread) : scorerShare(thread);
}

function executorShare(thread: Thread): Share {
  thread.servesExecutor = true;
  const mustWait = () => thread.waiting > 0 || hasYoung(thread.blocking);
  return {
    inTurn(ticket, start) {
      const run = () => listedIn(thread.executing, start);
      return mustWait() ? after(mustWait, ticket, TURN_MS, run) : run();
    },
    timeSince(startMs) {
      const { stall } = thread;
      const nowMs = performance.now();
      const wasHeldUp = startMs < stall.startMs && nowMs - stall.endMs < RESUMING_MS;
      return nowMs - startMs - (wasHeldUp ? stall.blockedMs : 0);
    },
  };
}

function scorerShare(thread: Thread): Share {
  /** How long its calls have lately kept the thread. Until one has ended, it is taken to block. */
  let blockMs: number | undefined;
  const mustWait = () => hasYoung(thread.executing) || !thread.stall.isOver;

  function watched<T>(start: () => Promise<T>, isAlone: boolean): Promise<T> {
    const before = performance.eventLoopUtilization();
    const startMs = performance.now();
    const answer = start();
    const endMs = performance.now();
    thread.noteBlock(startMs, endMs);
    return answer.finally(() => {
      // What it does after an `await` can be told from the executors' work only in its own turn.
      const { active, utilization } = performance.eventLoopUtilization(before);
      const busyMs = isAlone && utilization > 0.5 ? active : endMs - startMs;
      blockMs = Math.max(busyMs, 0.9 * (blockMs ?? 0));
    });
  }

  return {
    inTurn(ticket, start) {
      if (!thread.servesExecutor) return start();
      if (blockMs !== undefined && blockMs < BLOCKING_MS) return watched(start, false);
      thread.waiting++;
      return after(mustWait, ticket, 2 * TURN_MS, () => {
        thread.waiting--;
        return listedIn(thread.blocking, () => watched(start, true));
      });
    },
    timeSince: (startMs) => performance.now() - startMs,
  };
}

function hasYoung(calls: Set<Call>): boolean {
  const sinceMs = performance.now() - TURN_MS;
  for (const { startMs } of calls) if (startMs > sinceMs) return true;
  return false;
}

function listedIn<T>(calls: Set<Call>, start: () => Promise<T>): Promise<T> {
  const call = { startMs: performance.now() };
  calls.add(call);
  return start().finally(() => calls.delete(call));
}

/** The deadline runs meanwhile, so the wait takes a tenth of it at most. */
async function after<T>(mustWait: () => boolean, ticket: Ticket, mostMs: number, run: () => Promise<T>) {
  const untilMs = performance.now() + Math.min(mostMs, (ticket.timeoutMs ?? Infinity) / 10);
  while (mustWait() && !ticket.stoppedBy && performance.now() < untilMs) await sleep(1);
  return run();
}
