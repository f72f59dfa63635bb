import type { OutcomeKind } from '../../../views/outcome.js';
import type { Tone } from './layout.js';

const TONES: Record<OutcomeKind, Tone> = {
  passed: 'good',
  blocked: 'bad',
  undecided: 'unsure',
  failed: 'fault',
};

/** To have completed is not to have passed. */
export function toneOf(kind: OutcomeKind, hasDecision: boolean): Tone {
  return kind === 'passed' && !hasDecision ? 'plain' : TONES[kind];
}
