import type { DecisionSpec } from '../../../schemas/analysis.js';
import type { Plan } from '../../../schemas/plan.js';
import { must } from '../plan/checks.js';
import { isSequential } from '../plan/stages.js';
import { createAnytimeTest, shareLevel } from '../statistics/anytime.js';
import { RACE_SHARE, Race } from '../statistics/race.js';
import type { ScoreTable } from '../table/score-table.js';
import { questionFor } from './best-variant.js';
import { questionsOf, valueBounds } from './questions.js';
import { UnitReader } from './readings.js';

/** Is shown a run's units in their sealed order, and says when more would be wasted. */
export interface StoppingRule {
  /** Returns whether the verdict is now certain. */
  add(unit: number): boolean;
  /** False once a variant has lost a race. */
  needs(variant: number): boolean;
  winner?(): number | undefined;
}

export function createStoppingRule(plan: Plan, table: ScoreTable): StoppingRule | undefined {
  const { decision } = plan;
  if (!decision || !isSequential(plan) || decision.decisionKind === 'comparison-family') return undefined;
  return decision.decisionKind === 'analysis'
    ? watchInterval(plan, decision, table)
    : watchRace(plan, decision, table);
}

function watchInterval(
  plan: Plan,
  { analysisId, threshold = 0, equivalence = 0 }: Extract<DecisionSpec, { decisionKind: 'analysis' }>,
  table: ScoreTable,
): StoppingRule {
  const question = must(questionsOf(plan).find((each) => each.analysisId === analysisId));
  const reader = new UnitReader(table, question);
  const options = { level: shareLevel(question.level).early, bounds: must(valueBounds(question)) };
  const pair = () => ({
    floor: createAnytimeTest(threshold - equivalence, options),
    ceiling: createAnytimeTest(threshold + equivalence, options),
  });
  // Each boundary is tested twice: with missing readings at their lowest, and at their highest.
  const [low, high] = [pair(), pair()];
  return {
    needs: () => true,
    add(unit) {
      const reading = reader.contrast(unit, question);
      if (!reading) return false;
      for (const test of Object.values(low)) test.add(reading.low);
      for (const test of Object.values(high)) test.add(reading.high);
      return (
        low.ceiling.above || high.floor.below || (equivalence > 0 && low.floor.above && high.ceiling.below)
      );
    },
  };
}

function watchRace(
  plan: Plan,
  spec: Extract<DecisionSpec, { decisionKind: 'best-variant' }>,
  table: ScoreTable,
): StoppingRule {
  const { margin = 0, level = 0.95 } = spec;
  const question = questionFor(plan, spec, 0);
  const reader = new UnitReader(table, question);
  const { min, max } = must(question.bounds);
  const race = new Race(plan.variants.length, {
    errorRate: (1 - level) * RACE_SHARE,
    margin,
    width: max - min,
  });
  return {
    needs: (variant) => race.contenders.has(variant),
    winner: () => race.winner,
    add(unit) {
      race.add((variant, control) => {
        const reading = reader.contrast(unit, { variant, control });
        return reading && (question.direction === 'higher-is-better' ? reading.low : -reading.high);
      });
      return race.winner !== undefined;
    },
  };
}
