import { explainCode } from '../../../views/causes.js';
import { Badge } from './layout.js';

export function Change({ change }: { change: string }) {
  if (change !== 'regressed' && change !== 'improved')
    return <span className="muted">{change.replace('-', ' ')}</span>;
  return <Badge tone={change === 'regressed' ? 'bad' : 'good'}>{change}</Badge>;
}

/** Why there is no whole score. */
export function Gap({ status, code }: { status: string; code?: string }) {
  const words = status.replaceAll('-', ' ');
  if (status.startsWith('not-')) return <span className="muted">{words}</span>;
  return (
    <>
      <Badge tone="fault">{words}</Badge>
      {code && <small title={explainCode(code)}>{code}</small>}
    </>
  );
}
