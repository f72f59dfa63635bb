import { Code, ConnectError } from '@connectrpc/connect';
import { EvalmeshError, InputError } from '../../../schemas/errors.js';
import { fromApiError } from '../client/errors.js';
import { note, printJson } from './terminal.js';

const USAGE_CODES = ['RUN_NOT_FOUND', 'SAMPLE_NOT_FOUND', 'UNAUTHENTICATED', 'PERMISSION_DENIED'];

/** What the API cannot know of its caller. */
const HINTS: Record<string, string> = {
  UNAUTHENTICATED: 'This command sends the key in EVALMESH_API_KEY.',
  RUN_NOT_FOUND:
    '"evalmesh runs" lists the ids. A local run is kept in the directory where it was made, or in its --data-dir.',
};

/** Says why a command could not do its work, and returns the exit code. */
export function reportFailure(caught: unknown, wantsJson: boolean): number {
  const error = explain(fromApiError(caught));
  const { code, message } = error;
  note(`error: ${message.replaceAll('\n', '\n       ')}`);
  if (HINTS[code]) note(HINTS[code]);
  const issues = error instanceof InputError ? error.issues : undefined;
  if (wantsJson) printJson({ error: { code, message, issues } });
  return issues || USAGE_CODES.includes(code) ? 2 : 4;
}

function explain(error: unknown): EvalmeshError {
  if (error instanceof EvalmeshError) return error;
  if (error instanceof ConnectError && error.code === Code.Unavailable)
    return new EvalmeshError(
      'SERVER_UNAVAILABLE',
      `the server cannot be reached (${error.rawMessage}); check its address`,
    );
  if (error instanceof ConnectError)
    return new EvalmeshError('API_FAILED', `the call to the API failed: ${error.message}`);
  // The system's own errors name their file and cause. Anything else is a bug, which needs its stack.
  const text = error instanceof Error ? ('syscall' in error ? error.message : error.stack) : undefined;
  return new EvalmeshError('INTERNAL', text ?? String(error));
}
