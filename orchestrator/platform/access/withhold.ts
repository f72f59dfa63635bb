// A plan is for anyone who may see results, but MCP settings often hold tokens, and mocks hold sample data.
import { refuse } from '../../../schemas/errors.js';
import type { Plan } from '../../../schemas/plan.js';

const WITHHELD = { withheld: true };

export function withhold(plan: Plan) {
  const variants = plan.variants.map((variant) => ({
    ...variant,
    mcpConfig: variant.mcpConfig && WITHHELD,
    mockInterception: variant.mockInterception && WITHHELD,
  }));
  return { ...plan, variants };
}

/** An archive cannot leave a part of the plan out, since the receipt signs all of it. */
export function assertNothingWithheld({ variants }: Plan): void {
  if (variants.some(({ mcpConfig, mockInterception }) => mcpConfig || mockInterception))
    refuse([], "the run's plan holds MCP settings or mocks, which count as gold; export it with --gold");
}
