import { useQuery } from '@tanstack/react-query';
import { recentRunsQuery } from '../api.js';
import type { Options } from './draft.js';

type NameOf<Value> = {
  [Name in keyof Options]-?: Required<Options>[Name] extends Value ? Name : never;
}[keyof Options];

export function RunOptions({ options, onChange }: { options: Options; onChange(options: Options): void }) {
  const finished = useQuery(recentRunsQuery).data?.filter(({ finishTime }) => finishTime) ?? [];
  const field = (name: NameOf<string>, label: string, placeholder: string, more = {}) => (
    <label className="field">
      {label}
      <input
        placeholder={placeholder}
        spellCheck={false}
        value={options[name] ?? ''}
        onChange={({ target }) => onChange({ ...options, [name]: target.value })}
        {...more}
      />
    </label>
  );
  const flag = (name: NameOf<boolean>, label: string) => (
    <label className="row">
      <input
        type="checkbox"
        checked={options[name] ?? false}
        onChange={({ target }) => onChange({ ...options, [name]: target.checked })}
      />
      {label}
    </label>
  );
  return (
    <div className="card options">
      <fieldset>
        <legend>Trial run</legend>
        {field('limit', 'Only so many samples', 'all', { inputMode: 'numeric' })}
        <div className="pair">
          {field('cohorts', 'Only cohorts', 'all, or a, b')}
          {field('variants', 'Only variants', 'all, or a, b')}
        </div>
      </fieldset>
      <fieldset>
        <legend>Reuse</legend>
        {field('from', 'Reuse the calls of', 'a run, @latest or @branch=main', { list: 'earlier-runs' })}
        {field('fresh', 'But call again', 'variants or evaluators')}
        {flag('retryFailed', 'Make failed calls again')}
      </fieldset>
      <fieldset>
        <legend>Baseline</legend>
        {field('baseline', 'Compare with', 'a run, @latest or @branch=main', {
          list: 'earlier-runs',
          disabled: options.noBaseline,
        })}
        {flag('noBaseline', 'Run without its baseline')}
      </fieldset>
      <datalist id="earlier-runs">
        {['@latest', ...finished.map(({ runId }) => runId)].map((runId) => (
          <option key={runId} value={runId} />
        ))}
      </datalist>
    </div>
  );
}
