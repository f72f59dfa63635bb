const SIGNALS = ['SIGTERM', 'SIGINT'] as const;

type Close = (drainMs?: number) => Promise<void>;

const servers = new Set<Close>();
let isStopping = false;

/** Drains a server on SIGTERM or SIGINT, and cuts that short on a second one. Returns its undoing. */
export function closeOnSignal(close: Close): () => void {
  if (servers.size === 0) for (const signal of SIGNALS) process.on(signal, stop);
  servers.add(close);
  return () => {
    servers.delete(close);
    if (servers.size === 0) for (const signal of SIGNALS) process.off(signal, stop);
  };
}

async function stop(signal: NodeJS.Signals): Promise<void> {
  const drainMs = isStopping ? 0 : undefined;
  isStopping = true;
  await Promise.allSettled([...servers].map((close) => close(drainMs)));
  isStopping = false;
  // A program with its own listener decides for itself when to exit.
  if (process.listenerCount(signal) === 0) process.exit();
}
