import type { ReactNode } from 'react';

export type Tone = 'good' | 'bad' | 'unsure' | 'fault' | 'live' | 'plain';

interface Titled {
  title: string;
  note?: ReactNode;
  children?: ReactNode;
}

/** Its children are the page's actions. */
export function PageHeading({ title, note, children }: Titled) {
  return (
    <header className="heading">
      <title>{`${title} · evalmesh`}</title>
      <div>
        <h1>{title}</h1>
        {note && <p className="muted">{note}</p>}
      </div>
      <div className="row">{children}</div>
    </header>
  );
}

export function Card({ title, note, children }: Titled) {
  return (
    <section className="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {note && <p className="muted">{note}</p>}
      </header>
      {children}
    </section>
  );
}

export function Empty({ title, children }: Titled) {
  return (
    <div className="card empty">
      <h2>{title}</h2>
      <p className="muted">{children}</p>
    </div>
  );
}

export function Badge({ tone = 'plain', children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

/** Past this, a heading holds a user's id, and may have to break inside it. */
const LONG_HEADING = 22;
const classOf = (heading: string) =>
  `${heading.startsWith('>') ? 'number' : ''} ${heading.length > LONG_HEADING ? 'long' : ''}`.trim() ||
  undefined;

/** A heading that starts with ">" is that of a column of numbers. On a phone, `stacked` rows wrap. */
export function Table(props: { headings: string[]; stacked?: boolean; children: ReactNode }) {
  return (
    <div className="scroll">
      <table className={props.stacked ? 'stacked' : undefined}>
        <thead>
          <tr>
            {props.headings.map((heading) => (
              <th key={heading} className={classOf(heading)}>
                {heading.replace(/^>/, '')}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{props.children}</tbody>
      </table>
    </div>
  );
}

/** A fact without a value is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value !== undefined && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** Joins the parts that are there, as "a · b". */
export function dotted(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(' · ');
}
