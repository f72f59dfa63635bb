import { createContext, type ReactNode, use } from 'react';
import type { SampleScope } from '../../../views/samples.js';

/** Where samples and other runs are shown. An exported report has no such places. */
export const Links = createContext<{
  toSamples?(scope: SampleScope): string | undefined;
  toRun?(runId: string): string;
}>({});

function Link({ href, children }: { href?: string; children: ReactNode }) {
  return href ? <a href={href}>{children}</a> : children;
}

export function ToSamples({ scope, children }: { scope?: SampleScope; children: ReactNode }) {
  const { toSamples } = use(Links);
  return <Link href={scope && toSamples?.(scope)}>{children}</Link>;
}

export function ToRun({ runId }: { runId: string }) {
  return <Link href={use(Links).toRun?.(runId)}>{runId}</Link>;
}
