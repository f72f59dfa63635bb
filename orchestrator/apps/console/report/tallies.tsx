import { viewTallies } from '../../../views/tallies.js';
import { Card } from '../ui/layout.js';
import type { Reported } from './run-data.js';
import { TextTable } from './text-table.js';

export function Tallies({ plan, report }: Reported) {
  return viewTallies(plan, report).map(({ title, ...table }) => (
    <Card key={title} title={title}>
      <TextTable {...table} />
    </Card>
  ));
}
