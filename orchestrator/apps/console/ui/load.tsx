import { Code, ConnectError } from '@connectrpc/connect';
import type { UseQueryResult } from '@tanstack/react-query';
import { Component, type ReactNode } from 'react';

const TITLES: Partial<Record<Code, string>> = {
  [Code.PermissionDenied]: 'Your key does not allow this',
  [Code.Unauthenticated]: 'That key was not accepted',
  [Code.NotFound]: 'Not found',
  [Code.InvalidArgument]: 'This was refused',
  [Code.FailedPrecondition]: 'This is not available',
};

export const withoutCode = (message: string) => message.replace(/^[A-Z_]+: /, '');

export function Problem({ error, retry }: { error: Error; retry?: () => void }) {
  const { code, rawMessage, cause } = ConnectError.from(error, Code.InvalidArgument);
  const isOffline = error instanceof ConnectError && cause instanceof TypeError;
  const title = isOffline ? 'The server does not answer' : TITLES[code];
  return (
    <div className="banner fault" role="alert">
      <h2>{title ?? 'Something went wrong'}</h2>
      <p>{isOffline ? 'Check that it is still running.' : withoutCode(rawMessage)}</p>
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
