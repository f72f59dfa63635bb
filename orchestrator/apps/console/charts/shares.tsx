import { formatCount } from '../../../views/numbers.js';
import type { Tone } from '../ui/layout.js';

export interface Share {
  label: string;
  count: number;
  tone: Tone;
}

/** One bar that is split by the counts, which are written under it. */
export function Shares({ name, shares }: { name: string; shares: Share[] }) {
  const total = shares.reduce((sum, { count }) => sum + count, 0);
  const percent = (some: Share[]) =>
    `${(100 * some.reduce((sum, { count }) => sum + count, 0)) / (total || 1)}%`;
  const words = ({ label, count }: Share) => `${formatCount(count)} ${label}`;
  return (
    <div className="shares">
      <span className="name">{name}</span>
      <svg role="img" aria-label={`${name}: ${shares.map(words).join(', ')}`}>
        {shares.map((share, at) => (
          <rect
            key={share.label}
            className={share.tone}
            x={percent(shares.slice(0, at))}
            width={percent([share])}
            height="100%"
          />
        ))}
      </svg>
      <small className="row">
        {shares.map((share) => (
          <span key={share.label} className={`key ${share.tone}`}>
            {words(share)}
          </span>
        ))}
      </small>
    </div>
  );
}
