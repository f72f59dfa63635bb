// The exported report: the console's components as one page, with no script.
import { hash } from 'node:crypto';
import { parseHTML } from 'linkedom';
import { renderToStaticMarkup } from 'react-dom/server';
import { countOf, formatCount } from '../../../views/numbers.js';
import { PlotDocument } from '../charts/chart.js';
import { Card, dotted, PageHeading } from '../ui/layout.js';
import { Overview } from './overview.js';
import type { ReportData } from './run-data.js';
import { SampleDetail } from './sample-detail.js';
import { SampleTable } from './sample-table.js';
import { SealedPlan } from './sealed-plan.js';

/** The build fills in the console's own. */
declare const STYLESHEET: string;

const POLICY = `default-src 'none'; img-src data:; style-src 'sha256-${hash('sha256', STYLESHEET, 'base64')}'; base-uri 'none'; form-action 'none'`;

export function renderReport(data: ReportData): string {
  const page = (
    <html lang="en">
      <head>
        <meta charSet="utf-8" />
        <meta httpEquiv="Content-Security-Policy" content={POLICY} />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <style>{STYLESHEET}</style>
      </head>
      <body>
        <PlotDocument value={parseHTML('<html></html>').document}>
          <ReportPage {...data} />
        </PlotDocument>
      </body>
    </html>
  );
  return `<!doctype html>\n${renderToStaticMarkup(page)}\n`;
}

function ReportPage({ run, plan, report, samples, contents, entrants }: ReportData) {
  const note = dotted(
    `${run.contractId}, version ${run.contractVersion}`,
    `${report.finishedAt.slice(0, 16).replace('T', ' ')} UTC`,
    contents ? 'holds gold: inputs, expected answers and outputs' : 'holds no gold',
  );
  const total = countOf(samples?.counts?.total ?? 0, 'sample');
  const extent = samples?.nextPageToken
    ? `the first ${formatCount(samples.samples.length)} of ${total}`
    : total;
  return (
    <main>
      <PageHeading title={run.runId} note={note} />
      <Overview plan={plan} report={report} entrants={entrants} />
      <Card title="Samples" note={samples && dotted(samples.metric?.metricId, extent, 'worst first')}>
        {samples ? (
          <SampleTable plan={plan} list={samples} linkTo={contents && ((id) => `#${anchorOf(id)}`)} />
        ) : (
          <p className="muted">The run's gold was erased, and its samples' scores with it.</p>
        )}
      </Card>
      {samples?.samples.map(
        ({ sampleId }, at) =>
          contents?.[at] && (
            <article key={sampleId} id={anchorOf(sampleId)} className="stack">
              <h2>{sampleId}</h2>
              <SampleDetail plan={plan} content={contents[at]} pair={samples} />
            </article>
          ),
      )}
      <SealedPlan plan={plan} planDigest={run.planDigest} />
    </main>
  );
}

function anchorOf(sampleId: string): string {
  return `sample-${encodeURIComponent(sampleId)}`;
}
