import type { SubmitEvent } from 'react';
import { navigate, usePathname, useSearch } from 'wouter/use-browser-location';
import { type Params, pathTo, VIEWS, type View } from './paths.js';
import { useMayOpen } from './roles.js';

/** At `/`, the view is the first that the key can use. */
export function useRoute(): { view: View; params: Params } {
  const mayOpen = useMayOpen();
  const name = usePathname().split('/').pop();
  const given = [...new URLSearchParams(useSearch())].filter(([, value]) => value !== '');
  const view = VIEWS.find((each) => each === name) ?? VIEWS.find(mayOpen) ?? 'keys';
  return { view, params: Object.fromEntries(given) };
}

export function goTo(view: View, params?: Params, state?: unknown): void {
  navigate(pathTo(view, params), { state });
  scrollTo(0, 0);
}

/** Changes what the current view lists, starting from its first page. */
export function useFilter(): (changes: Params) => void {
  const { view, params } = useRoute();
  return (changes) => navigate(pathTo(view, { ...params, page: undefined, ...changes }), { replace: true });
}

/** Lets every component use a plain `<a>`, which also works in a new tab. */
export function followLinksInPlace(): void {
  addEventListener('click', (event) => {
    const link = event.target instanceof Element ? event.target.closest('a') : null;
    if (!link || event.defaultPrevented || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey)
      return;
    event.preventDefault();
    // A link in a chart is an SVG element, whose `href` is no text.
    navigate(link.getAttribute('href') ?? '');
    scrollTo(0, 0);
  });
}

export function readForm(event: SubmitEvent<HTMLFormElement>): Params {
  event.preventDefault();
  return Object.fromEntries(
    [...new FormData(event.currentTarget)].map(([name, value]) => [name, `${value}`.trim()]),
  );
}
