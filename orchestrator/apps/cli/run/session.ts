import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { refuse } from '../../../../schemas/errors.js';
import type { Document } from '../../files/document.js';
import { type Addresses, type Connection, connect } from '../connect.js';
import { serverOf, type TargetOptions } from '../target.js';
import { note } from '../terminal.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** Whatever is still starting after this long is left to notice that we have gone. */
const STARTUP_GRACE_MS = 3000;

export interface SessionOptions extends TargetOptions {
  service?: string[];
  services?: string;
  /** Stands for the file that `services` names. */
  servicesDocument?: Document;
  /** Running services that the user did not name. */
  attached?: Addresses;
}

export interface Session {
  /**
   * The first call starts the services and the broker, so that a bad file is refused before either. Given
   * a contract's `gold`, that is all that is hidden from scripts.
   */
  connect(gold?: string[]): Promise<Connection>;
  /** Those of the programs that it started. */
  tracebacks?(): string[];
  /** Aborts on Ctrl-C. */
  signal: AbortSignal;
  /** What to tell the user if they interrupt from now on. */
  adviceOnInterrupt?: string;
}

/** Stops whatever the command started, however it ends. After a signal, it exits the process. */
export async function withSession<T>(
  options: SessionOptions,
  body: (session: Session) => Promise<T>,
): Promise<T> {
  checkServiceFlags(options);
  const interrupt = new AbortController();
  const opened: { close(): Promise<void> }[] = [];
  let connecting: Promise<Connection> | undefined;
  let closing: Promise<void> | undefined;

  async function findServices(gold?: string[]): Promise<Addresses> {
    const { services: file, attached = [] } = options;
    const service = [...attached, ...(options.service ?? [])];
    if (file === undefined) return service;
    const { startServices } = await import('../service/start.js');
    const started = await startServices(file, gold, options.servicesDocument);
    opened.push(started);
    session.tracebacks = started.tracebacks;
    return [...service, ...started.addresses];
  }

  async function open(gold?: string[]): Promise<Connection> {
    const services = findServices(gold);
    const [connection] = await Promise.allSettled([connect(options, services), services]);
    if (connection.status === 'rejected') throw connection.reason;
    // The run is put aside before its services go, or their going would be recorded as failures.
    opened.unshift(connection.value);
    return connection.value;
  }

  async function closeAll(): Promise<void> {
    await Promise.race([connecting?.catch(() => {}), sleep(STARTUP_GRACE_MS, undefined, { ref: false })]);
    for (const each of opened) await each.close().catch((error) => note(`Could not close cleanly: ${error}`));
  }

  // The broker and the services end with this process, so a second signal need not wait for them.
  async function stop(signal: (typeof SIGNALS)[number]): Promise<void> {
    if (!interrupt.signal.aborted) {
      interrupt.abort();
      if (session.adviceOnInterrupt) note(session.adviceOnInterrupt);
      closing ??= closeAll();
      await closing;
    }
    process.exit(128 + constants.signals[signal]);
  }

  const session: Session = {
    connect: (gold) => (connecting ??= open(gold)),
    signal: interrupt.signal,
  };
  for (const signal of SIGNALS) process.on(signal, stop);
  try {
    return await body(session);
  } finally {
    // `stop` is about to exit, and an error that the interruption caused is not worth showing.
    if (interrupt.signal.aborted) await new Promise(() => {});
    closing ??= closeAll();
    await closing;
    for (const signal of SIGNALS) process.off(signal, stop);
  }
}

function checkServiceFlags({ service, services, ...target }: SessionOptions): void {
  if (serverOf(target) && (service || services))
    refuse(
      [],
      'a server calls only registered services; use "evalmesh registry add URL" instead of --service or --services',
    );
  const isUrl = (text: string) => /^https?:\/\//i.test(text);
  if (service && !service.every(isUrl))
    refuse(
      ['--service'],
      'takes a URL, such as http://localhost:8081; for a file of services, use --services',
    );
  if (services && isUrl(services))
    refuse(['--services'], 'takes a file of services; for the URL of a running service, use --service');
}
