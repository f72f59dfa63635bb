import { Code, ConnectError } from '@connectrpc/connect';
import type { UseQueryResult } from '@tanstack/react-query';
import { Component, type ReactNode } from 'react';
import { Time } from './values.js';

const TITLES: Partial<Record<Code, string>> = {
  [Code.PermissionDenied]: 'Your key does not allow this',
  [Code.Unauthenticated]: 'That key was not accepted',
  [Code.NotFound]: 'Not found',
  [Code.InvalidArgument]: 'This was refused',
  [Code.FailedPrecondition]: 'This is not available',
};

/** A server's message, without its code, and with its times in the reader's zone. */
export function Message({ text }: { text: string }) {
  const words = text.replace(/^[A-Z_]+: /, '');
  const parts = words.split(/(?<= at )(\d{4}-[01]\d-[0-3]\dT[\d:.]+Z)(?=;)/);
  // A file's or a field's name keeps its case.
  return (
    <p className={/^\w+ /.test(words) ? 'sentence' : undefined}>
      {parts.map((part, at) => (at % 2 === 1 && Date.parse(part) ? <Time key={at} value={part} /> : part))}
    </p>
  );
}

export function Problem({ error, retry }: { error: Error; retry?: () => void }) {
  const { code, rawMessage, cause } = ConnectError.from(error, Code.InvalidArgument);
  const isOffline = error instanceof ConnectError && cause instanceof TypeError;
  const title = isOffline ? 'The server does not answer' : TITLES[code];
  return (
    <div className="banner fault" role="alert">
      <h2>{title ?? 'Something went wrong'}</h2>
      <Message text={isOffline ? 'Check that it is still running.' : rawMessage} />
      {retry && !TITLES[code] && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

/** What was loaded stays when a refresh fails, under the error, so that it is not taken for current. */
export function Load<T>({ query, children }: { query: UseQueryResult<T>; children(data: T): ReactNode }) {
  const { data, error, isPlaceholderData, refetch } = query;
  return (
    <div className="stack" aria-busy={isPlaceholderData || (data === undefined && !error)}>
      {error && <Problem error={error} retry={() => refetch()} />}
      {data !== undefined ? children(data) : !error && <p className="loading muted">Loading…</p>}
    </div>
  );
}

/** Keeps the navigation up when a view cannot be drawn. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: unknown) {
    return { error: new ConnectError(`this view could not be drawn: ${error}`, Code.Internal) };
  }

  override render() {
    return this.state.error ? <Problem error={this.state.error} /> : this.props.children;
  }
}
