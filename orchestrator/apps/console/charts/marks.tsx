import { dot, text } from '@observablehq/plot';
import type { Plan } from '../../../../schemas/plan.js';
import { INK } from './chart.js';

const COLOURS = 8;

/** A variant's letter and colour. They stand for it in a plot, where a model's name has no room. */
export interface Mark {
  letter: string;
  colour: string;
}

export function markOf({ variants }: Plan, variantId: string): Mark {
  const at = variants.findIndex((variant) => variant.variantId === variantId);
  return {
    letter: String.fromCharCode(65 + (at % 26)) + (Math.floor(at / 26) || ''),
    colour: `var(--series-${at % COLOURS})`,
  };
}

export function Marked({ plan, variantId }: { plan: Plan; variantId: string }) {
  const { letter, colour } = markOf(plan, variantId);
  return (
    <span className="marked">
      <svg viewBox="-10 -10 20 20" aria-hidden="true">
        <circle r="9" fill={colour} />
        <text y="3.7" textAnchor="middle" fill={INK.paper}>
          {letter}
        </text>
      </svg>
      {variantId}
    </span>
  );
}

export function letteredDots(points: (Mark & { x: number; y: number; title: string; isHollow: boolean })[]) {
  const place = { x: 'x', y: 'y', title: 'title' };
  return [
    dot(points, {
      ...place,
      r: 9,
      stroke: 'colour',
      fill: ({ isHollow, colour }) => (isHollow ? INK.paper : colour),
    }),
    text(points, {
      ...place,
      text: 'letter',
      fontWeight: 600,
      fill: ({ isHollow, colour }) => (isHollow ? colour : INK.paper),
    }),
  ];
}
