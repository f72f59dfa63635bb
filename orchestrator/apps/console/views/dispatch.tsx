import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { refuse } from '../../../../schemas/errors.js';
import { resolvePointer } from '../../../../schemas/json.js';
import type { Plan } from '../../../../schemas/plan.js';
import { countOf } from '../../../views/numbers.js';
import { fromApiError } from '../../client/errors.js';
import { placeIssues } from '../../files/place.js';
import { parseYamlText } from '../../files/yaml-text.js';
import { api } from '../api.js';
import { SealedPlan } from '../report/sealed-plan.js';
import { goTo, readForm } from '../route.js';
import { PageHeading } from '../ui/layout.js';
import { Problem } from '../ui/load.js';

const FILE = 'contract';

async function seal(text: string) {
  const { value, lineOf } = parseYamlText(text, FILE);
  try {
    if (typeof (resolvePointer(value, '/dataset/file') ?? resolvePointer(value, '/dataset')) === 'string')
      refuse(
        ['dataset', 'file'],
        'a browser cannot read this file; use "evalmesh run --server", or replace "file" and "columns" with "samples", or with the dataset "digest" on the Plan tab of an earlier run',
      );
    const contractJson = JSON.stringify(value);
    const { planJson, planDigest, notices } = await api.runs.planRun({ contractJson });
    const plan: Plan = JSON.parse(planJson);
    // With an id of our own, sending it again after a lost reply cannot start a second run.
    const runId = `${plan.contractId.slice(0, 80)}-${crypto.getRandomValues(new BigUint64Array(1))[0]?.toString(36)}`;
    return { contractJson, plan, planDigest, notices, runId };
  } catch (error) {
    throw placeIssues(fromApiError(error), (path) => ({ file: FILE, line: lineOf(path), path }));
  }
}

export function DispatchView() {
  const [text, setText] = useState('');
  const { mutate, reset, data, error, isPending } = useMutation({ mutationFn: seal });
  const edit = (edited: string) => {
    setText(edited);
    reset();
  };
  return (
    <>
      <PageHeading
        title="New run"
        note="Nothing is called until you have seen the sealed plan and its cost."
      />
      <div className="card">
        <label className="field">
          Contract, in YAML or JSON
          <textarea
            rows={data ? 6 : 18}
            spellCheck={false}
            placeholder="schemaVersion: evalmesh.contract/v1"
            value={text}
            onChange={({ target }) => edit(target.value)}
          />
        </label>
        <div className="row spread">
          <input
            type="file"
            aria-label="Open a contract file"
            accept=".yaml,.yml,.json"
            onChange={({ target }) => target.files?.[0]?.text().then(edit)}
          />
          <button
            type="button"
            className={data ? undefined : 'primary'}
            disabled={!text.trim() || isPending}
            onClick={() => mutate(text)}
          >
            Seal the plan
          </button>
        </div>
      </div>
      {error && <Problem error={error} />}
      {data && <Confirm {...data} />}
    </>
  );
}

function Confirm({ contractJson, plan, planDigest, notices, runId }: Awaited<ReturnType<typeof seal>>) {
  const { mutate, error, isPending } = useMutation({
    mutationFn: (chosenId: string) => api.runs.submitRun({ contractJson, runId: chosenId }),
    onSuccess: ({ run }) => goTo('run', { run: run?.runId }),
  });
  return (
    <>
      {notices.map((notice) => (
        <p key={notice} className="banner unsure">
          {notice}
        </p>
      ))}
      <SealedPlan plan={plan} planDigest={planDigest} />
      {error && <Problem error={error} />}
      <form
        className="row toolbar pager pinned"
        onSubmit={(event) => mutate(readForm(event).runId?.trim() || runId)}
      >
        <label className="row muted">
          Run id <input name="runId" placeholder={runId} size={28} />
        </label>
        <button type="submit" className="primary" disabled={isPending}>
          Dispatch {countOf(plan.work.executorCalls + plan.work.evaluatorCalls, 'call')}
        </button>
      </form>
    </>
  );
}
