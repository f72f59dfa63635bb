import { useEffect } from 'react';
import { formatCount } from '../../../views/numbers.js';
import { api } from '../api.js';
import { type Params, pathTo } from '../paths.js';
import { SampleDetail } from '../report/sample-detail.js';
import { SampleTable } from '../report/sample-table.js';
import { goTo } from '../route.js';
import { Card } from '../ui/layout.js';
import { Gold } from './gold.js';
import { type Listed, lastOpened } from './listed.js';

export function OneSample({ plan, list, params }: Listed) {
  const { run: runId, sample: sampleId = '' } = params;
  // Until its own answer comes, `list` is that of the sample before.
  const place = list.place?.row?.sampleId === sampleId ? list.place : undefined;
  const at = (sample?: string) => (sample === undefined ? undefined : { ...params, sample });
  const [previous, next] = [at(place?.previousSampleId), at(place?.nextSampleId)];
  const back = { ...params, sample: undefined, page: place?.pageToken };
  useKeys({ ArrowLeft: previous, k: previous, ArrowRight: next, j: next, Escape: place && back });
  useEffect(() => void lastOpened.set(runId, sampleId), [runId, sampleId]);
  return (
    <>
      <div className="row spread">
        <h2 className="lead">
          <a href={pathTo('samples', back)}>Samples</a> <span className="muted">/</span> {sampleId}
        </h2>
        <nav className="row" aria-label="Samples">
          <span className="muted">
            {place?.position && `${formatCount(place.position)} of ${formatCount(list.matchCount)}`}
          </span>
          <Step to={previous} label="Previous sample" keys="ArrowLeft k" />
          <Step to={next} label="Next sample" keys="ArrowRight j" />
        </nav>
      </div>
      {place?.row && (
        <Card title={list.metric?.metricId ?? 'Calls'}>
          <SampleTable plan={plan} list={list} rows={[place.row]} />
        </Card>
      )}
      <Gold ids={[runId, sampleId]} read={() => api.results.getSample({ runId, sampleId })}>
        {(content) => <SampleDetail plan={plan} content={content} pair={list} />}
      </Gold>
    </>
  );
}

/** It stays where there is nowhere to go, so that neither the layout nor the focus moves. */
function Step({ to, label, keys }: { to?: Params; label: string; keys: string }) {
  return (
    <button
      type="button"
      aria-disabled={!to}
      aria-keyshortcuts={keys}
      title={`Keys: ${keys.replace('Arrow', '').toLowerCase().replace(' ', ' arrow, or ')}`}
      onClick={() => to && goTo('samples', to)}
    >
      {label}
    </button>
  );
}

function useKeys(targets: Record<string, Params | undefined>): void {
  useEffect(() => {
    function follow({ key, altKey, ctrlKey, metaKey, shiftKey }: KeyboardEvent): void {
      const target = targets[key];
      if (target && !(altKey || ctrlKey || metaKey || shiftKey)) goTo('samples', target);
    }
    addEventListener('keydown', follow);
    return () => removeEventListener('keydown', follow);
  }, [targets]);
}
