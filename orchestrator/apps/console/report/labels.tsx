import { viewCorrections, viewDisagreements, viewLabelConfusion } from '../../../views/labels.js';
import { LevelsChart } from '../charts/levels.js';
import { Capped } from '../ui/capped.js';
import { Card, Table } from '../ui/layout.js';
import { ToSamples } from './links.js';
import type { Reported } from './run-data.js';
import { TextTable } from './text-table.js';

const OPEN_ROWS = 8;

export function Labels({ plan, report }: Reported) {
  if (!report.labels) return null;
  const { agreement } = report.labels;
  const confusion = agreement && viewLabelConfusion(plan, agreement);
  const disagreements = agreement && viewDisagreements(plan, agreement);
  return (
    <>
      <Card title="The judge against people" note={`${plan.labels?.metricId} · bar: interval`}>
        <div className="columns">
          {viewCorrections(plan, report).map(({ label, estimates }) => (
            <div key={label}>
              <h3>{label}</h3>
              <LevelsChart
                label={`The judge against people, for ${label}`}
                sides={Object.entries(estimates)
                  .filter(([, { plot }]) => plot.interval)
                  .map(([name, view]) => ({ ...view, variantId: `${name} (${view.interval})` }))}
              />
            </div>
          ))}
        </div>
      </Card>
      {confusion && (
        <div className="columns">
          <Card title={confusion.title}>
            <TextTable {...confusion} />
          </Card>
          {disagreements && (
            <Card title={disagreements.title}>
              <Capped items={disagreements.rows} shown={OPEN_ROWS} noun="trial">
                {(rows) => (
                  <Table headings={disagreements.headings}>
                    {rows.map(([sampleId = '', variant, judge, people]) => (
                      <tr key={`${sampleId} ${variant}`}>
                        <td className="name">
                          <ToSamples scope={{ metric: plan.labels?.metricId, sample: sampleId }}>
                            {sampleId}
                          </ToSamples>
                        </td>
                        <td className="name">{variant}</td>
                        <td className="number">{judge}</td>
                        <td className="number">{people}</td>
                      </tr>
                    ))}
                  </Table>
                )}
              </Capped>
            </Card>
          )}
        </div>
      )}
    </>
  );
}
