import { useQuery } from '@tanstack/react-query';
import { useEffect } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { stringify } from 'yaml';
import type { Contract } from '../../../../schemas/contract.js';
import { api } from '../api.js';
import { Load } from '../ui/load.js';
import { changeDraft, type Draft } from './draft.js';

const ATTACH_AGAIN = `# The samples of that run are erased, or were uploaded by another key.
# Attach the dataset's file, and name it below in dataset.file.
`;

async function draftOf(runId: string): Promise<Draft> {
  const [{ contractJson, baseline, hasSamples, isErased }, { runs }] = await Promise.all([
    api.runs.getSubmission({ runId }),
    api.runs.listRuns({ runId }),
  ]);
  const { schemaVersion, contractId, version, dataset, variants, ...rest }: Contract =
    JSON.parse(contractJson);
  const named = hasSamples ? dataset : { ...dataset, digest: undefined, file: 'samples.csv' };
  const text = stringify(
    { schemaVersion, contractId, version, dataset: named, variants, ...rest },
    { lineWidth: 0 },
  );
  const isWhole = runs.some(({ status, partial }) => status === 'completed' && !partial);
  return {
    text: `# The contract of run ${runId}\n${hasSamples ? '' : ATTACH_AGAIN}${text}`,
    options: {
      // What a trial, or a run that was cut short, has paid for is not paid for again.
      from: isWhole || isErased ? undefined : runId,
      baseline: baseline?.runId,
      noBaseline: baseline && baseline.runId === undefined,
    },
    attachments: [],
    tags: undefined,
    sentRunId: undefined,
  };
}

/** Makes a run's contract the draft, and then leaves the URL, so that a reload keeps the edits. */
export function RunAgain({ runId }: { runId: string }) {
  const query = useQuery({ queryKey: ['again', runId], queryFn: () => draftOf(runId), gcTime: 0 });
  useEffect(() => {
    if (!query.data) return;
    changeDraft(query.data);
    navigate('dispatch', { replace: true });
  }, [query.data]);
  return <Load query={query}>{() => null}</Load>;
}
