import { type PlotOptions, plot } from '@observablehq/plot';
import { createContext, createElement, type ReactNode, use } from 'react';

/** Where there is no browser, the document that Plot draws in. */
export const PlotDocument = createContext<Document | undefined>(undefined);

export const INK = { tone: 'var(--tone)', line: 'var(--line)', muted: 'var(--muted)', paper: 'var(--paper)' };

/** `label` says in words what the picture shows. */
export function Chart({ label, ...options }: PlotOptions & { label: string }) {
  const svg = plot({ ...options, ariaLabel: label, className: 'chart', document: use(PlotDocument) });
  svg.setAttribute('role', 'img');
  return toReact(svg);
}

/** React then escapes all text, in a browser or not. Plot's inline styles would break the policy. */
function toReact(node: Node): ReactNode {
  if (node.nodeType === node.TEXT_NODE) return node.textContent;
  const { localName, attributes, childNodes, textContent } = node as Element;
  if (localName === 'style') return null;
  if (localName === 'title') return <title>{textContent}</title>;
  const props = Object.fromEntries([...attributes].map(({ name, value }) => [name, value]));
  return createElement(localName, props, ...[...childNodes].map(toReact));
}

/** Ticks are round numbers, which need no trailing zeros. */
export function tickOf(format: (value: number) => string): (value: number) => string {
  return (value) =>
    format(value)
      .replace(/(\.\d*?)0+(?=%|$)/, '$1')
      .replace(/\.(?=%|$)/, '');
}
