// Notices a connection that has gone silent, as when a NAT forgets it. A handler that blocks its thread is
// just as quiet, and its call must not be lost. So silence alone proves nothing: a new connection is the witness.

export const SILENT = 'it went silent';
export const WITNESS_TIMEOUT_MS = 4000;
/** TCP's own probes, which keep a NAT from forgetting a connection and find a host that has gone. */
export const TCP_KEEP_ALIVE_MS = 10_000;

// At most (1 + QUIET_TICKS + WITNESSES) ticks and two witnesses' timeouts pass: 26 s.
const TICK_MS = 3000;
/** Longer than a heartbeat takes. */
const QUIET_TICKS = 3;
/** A service that blocks again and again may answer one new connection before the old one. */
const WITNESSES = 2;

export interface SilenceOptions {
  /** Changes whenever the other side is heard. */
  progress(): number;
  /** Asks the other side for a sign of life, where it sends none by itself. */
  nudge?(): void;
  /** Whether a new connection is answered, or finds no host. Not if it connects and hears nothing either. */
  isSoleSilence(): Promise<boolean>;
  onSilent(): void;
}

/** Returns the function that ends the watch. */
export function watchSilence({ progress, nudge, isSoleSilence, onSilent }: SilenceOptions): () => void {
  let heard = progress();
  let quietTicks = 0;
  let witnesses = 0;
  let isWatching = true;
  const timer = setTimeout(async () => {
    const now = progress();
    quietTicks = now === heard ? quietTicks + 1 : 0;
    heard = now;
    if (quietTicks < QUIET_TICKS) witnesses = 0;
    else if (witnesses === WITNESSES) return onSilent();
    else witnesses = (await isSoleSilence()) ? witnesses + 1 : 0;
    if (!isWatching) return;
    if (quietTicks === QUIET_TICKS - 1) nudge?.();
    timer.refresh();
  }, TICK_MS).unref();
  return () => {
    isWatching = false;
    clearTimeout(timer);
  };
}
