/** An SDK service is never quiet for longer than this on a stream that has an id, or on a JSON call that asks. */
export const HEARTBEAT_MS = 5000;
/** Asks for spaces ahead of a slow JSON reply, and marks a reply that has them. */
export const HEARTBEAT_HEADER = 'evalmesh-heartbeat';
/** Answers with heartbeats alone, starting at once. */
export const HEARTBEAT_PATH = '/heartbeat';
