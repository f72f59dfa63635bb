import { type ReactNode, use, useState } from 'react';
import { countOf } from '../../../views/numbers.js';
import { PlotDocument } from '../charts/chart.js';

interface Props<T> {
  items: T[];
  shown: number;
  noun: string;
  children(items: T[]): ReactNode;
}

/** Folds the items past `shown`. A run can have a thousand metrics, so a browser plots those only when asked. */
export function Capped<T>({ items, shown, noun, children }: Props<T>) {
  const [isDrawn, setDrawn] = useState(use(PlotDocument) !== undefined);
  const rest = items.slice(shown);
  return (
    <>
      {children(items.slice(0, shown))}
      {rest.length > 0 && (
        <details onToggle={() => setDrawn(true)}>
          <summary>{countOf(rest.length, `more ${noun}`)}</summary>
          {isDrawn && children(rest)}
        </details>
      )}
    </>
  );
}
