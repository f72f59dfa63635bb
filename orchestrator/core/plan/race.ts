import type { Plan } from '../../../schemas/plan.js';

/** Whether the run drops the variants that fall behind. A partial run never stops early. */
export const isRace = ({ decision, partial }: Plan): boolean =>
  decision?.decisionKind === 'best-variant' && decision.stopping === 'sequential' && !partial;
