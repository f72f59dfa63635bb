import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { useRole } from '../roles.js';
import { Empty } from '../ui/layout.js';
import { Load } from '../ui/load.js';

interface Props<T> {
  /** Names what is read. */
  ids: (string | undefined)[];
  read(): Promise<T>;
  children(data: T): ReactNode;
}

/** Never kept: each showing is a read that the journal records, and that erasure can refuse. */
export function Gold<T>({ ids, read, children }: Props<T>) {
  const hasGold = useRole('gold');
  const query = useQuery({ queryKey: ['sample', ...ids], queryFn: read, enabled: hasGold, gcTime: 0 });
  if (!hasGold)
    return (
      <Empty title="Your key shows scores, but no content">
        Inputs, expected answers, outputs and judges' reasons need a key with the role <code>gold</code>.
      </Empty>
    );
  return (
    <Load query={query}>
      {(data) => (
        <>
          {children(data)}
          <p className="muted">This read of gold is recorded in the access journal.</p>
        </>
      )}
    </Load>
  );
}
