import { useState } from 'react';
import { useHistoryState } from 'wouter/use-browser-location';
import { goTo, useFilter, useRoute } from '../route.js';

/** Each control edits the URL's parameter `name`. */
interface Control {
  name: string;
  label: string;
}

/** The URL gets the text without the spaces that come with a paste. */
export function Search({ name, label, placeholder = label }: Control & { placeholder?: string }) {
  const { [name]: value = '' } = useRoute().params;
  const filter = useFilter();
  const [typed, setTyped] = useState(value);
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={placeholder}
      value={typed.trim() === value ? typed : value}
      onChange={({ target }) => {
        setTyped(target.value);
        filter({ [name]: target.value.trim() });
      }}
    />
  );
}

export function Day({ name, label }: Control) {
  const { params } = useRoute();
  const filter = useFilter();
  return (
    <label className="row muted">
      {label}
      <input
        type="date"
        max="9999-12-31"
        value={params[name] ?? ''}
        onChange={({ target }) => filter({ [name]: target.value })}
      />
    </label>
  );
}

/** With `any`, that is the wording of no choice. */
export function Choice(props: Control & { options: readonly string[]; value?: string; any?: string }) {
  const { name, label, options, value = '', any } = props;
  const filter = useFilter();
  return (
    <label className="row muted">
      {label}
      <select value={value} onChange={({ target }) => filter({ [name]: target.value })}>
        {any && <option value="">{any}</option>}
        {[...new Set([...options, value])].filter(Boolean).map((option) => (
          <option key={option} value={option}>
            {option}
          </option>
        ))}
      </select>
    </label>
  );
}

/** Page tokens only lead on, so the way back is kept in the browser's history. */
export function Pager({ next }: { next: string }) {
  const { view, params } = useRoute();
  const trail = useHistoryState<string[] | null>() ?? [];
  if (!next && !params.page) return null;
  const turnTo = (page: string | undefined, state: string[]) => goTo(view, { ...params, page }, state);
  return (
    <nav className="row pager" aria-label="Pages">
      <button type="button" disabled={!params.page} onClick={() => turnTo(trail.at(-1), trail.slice(0, -1))}>
        {params.page && trail.length === 0 ? 'First page' : 'Previous page'}
      </button>
      <button type="button" disabled={!next} onClick={() => turnTo(next, [...trail, params.page ?? ''])}>
        Next page
      </button>
    </nav>
  );
}
