// A counter that many processes share without a lock, so that none of them can crash while holding one.
// It is a file of fixed-size tickets: the kernel orders the appends, and a ticket's place is its number.
import { randomBytes } from 'node:crypto';
import { closeSync, constants, fstatSync, openSync, readSync, statSync, writeSync } from 'node:fs';

const TICKET_BYTES = 16;

/** Adds one, and returns the count before it. A file that is gone or damaged is an error, never zero. */
export function increment(path: string): number {
  const file = openSync(path, constants.O_RDWR | constants.O_APPEND);
  try {
    const start = fstatSync(file).size;
    const ticket = randomBytes(TICKET_BYTES);
    writeSync(file, ticket);
    const recent = Buffer.alloc(fstatSync(file).size - start);
    readSync(file, recent, 0, recent.length, start);
    return ticketsIn(start + recent.indexOf(ticket));
  } finally {
    closeSync(file);
  }
}

export function readCount(path: string): number {
  return ticketsIn(statSync(path).size);
}

function ticketsIn(bytes: number): number {
  if (bytes % TICKET_BYTES !== 0) throw new Error('A mock counter is damaged');
  return bytes / TICKET_BYTES;
}
