import type { Plan } from '../../../../schemas/plan.js';
import { viewPassRates } from '../../../views/pass-rates.js';
import { Card } from '../ui/layout.js';

export function PassRates({ plan, trials }: { plan: Plan; trials: Parameters<typeof viewPassRates>[1] }) {
  const variants = viewPassRates(plan, trials);
  if (variants.length === 0) return null;
  return (
    <div className="columns">
      {variants.map(({ title, rates }) => (
        <Card key={title} title={title}>
          <ul className="list">
            {rates.map(({ metricId, text }) => (
              <li key={metricId} className="row spread">
                <span>{metricId}</span>
                <b className="end">{text}</b>
              </li>
            ))}
          </ul>
        </Card>
      ))}
    </div>
  );
}
