import { randomBytes } from 'node:crypto';
import { performance } from 'node:perf_hooks';
import { setImmediate } from 'node:timers/promises';
import type { Runtime } from '../../core/ports.js';
import { createMatcher } from './matcher.js';

const { timeOrigin } = performance;
// Formatting a time costs more than the rest of an event, and many events share a millisecond.
let stamp = { ms: 0, text: '' };

export const systemRuntime: Runtime = {
  now: () => timeOrigin + performance.now(),
  timestamp() {
    const ms = Date.now();
    if (ms !== stamp.ms) stamp = { ms, text: new Date(ms).toISOString() };
    return stamp.text;
  },
  setTimer(delayMs, callback) {
    const timer = setTimeout(callback, delayMs);
    return () => clearTimeout(timer);
  },
  pause: () => setImmediate(),
  randomToken: () => randomBytes(16).toString('hex'),
  matcher: createMatcher(),
};
