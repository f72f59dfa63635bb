import { useMutation, useQuery } from '@tanstack/react-query';
import { useMemo } from 'react';
import type { Run } from '../../../../proto/gen/evalmesh/v1/run_service_pb.js';
import { refuse } from '../../../../schemas/errors.js';
import { api, LIVE_POLL_MS } from '../api.js';
import { RunAgain } from '../dispatch/again.js';
import { AttachedList, Picker } from '../dispatch/attached.js';
import { asEdited, MAX_ATTACHED_BYTES, readChosen, sizeOf, withChosen } from '../dispatch/attachments.js';
import { Confirm } from '../dispatch/confirm.js';
import { changeDraft, type Draft, EMPTY_DRAFT, useDraft } from '../dispatch/draft.js';
import { Editor } from '../dispatch/editor.js';
import { RunOptions } from '../dispatch/options.js';
import { marksOf, seal } from '../dispatch/seal.js';
import { type Params, pathTo } from '../paths.js';
import { PageHeading } from '../ui/layout.js';
import { Problem } from '../ui/load.js';
import { RunBadge, RunProgress } from '../ui/run-status.js';

export function DispatchView({ again }: Params) {
  return (
    <>
      <PageHeading
        title="New run"
        note="Nothing is called until you have seen the sealed plan and its cost."
      />
      {again ? <RunAgain runId={again} /> : <Form />}
    </>
  );
}

function Form() {
  const draft = useDraft();
  const { text, attachments, options, sentRunId } = draft;
  const sent = useSentRun(sentRunId);
  const sealing = useMutation({ mutationFn: seal });
  const marks = useMemo(() => marksOf(sealing.error, sealing.variables), [sealing.error, sealing.variables]);

  function edit(changes: Partial<Draft>): void {
    // Whoever edits under the notice of a run has seen that run.
    changeDraft(sent ? { ...changes, sentRunId: undefined } : changes);
    sealing.reset();
    picking.reset();
  }
  const picking = useMutation({
    mutationFn: async (read: () => Promise<Partial<Draft>>) => edit(await read()),
  });
  const attach = (files: File[]) =>
    picking.mutate(async () => {
      assertFits(files.reduce((sum, { size }) => sum + size, 0));
      const all = withChosen(attachments, await readChosen(files), text);
      assertFits(sizeOf(all));
      return { attachments: all };
    });
  const error = picking.error ?? sealing.error;
  return (
    <>
      {sent && <Dispatched run={sent} onAnother={edit} />}
      {sentRunId && !sent && !sealing.data && (
        <p className="banner unsure" role="status">
          You dispatched {sentRunId}, and the server has not confirmed it yet. A dispatch from here keeps that
          id, so it cannot start a second run.
        </p>
      )}
      <div className="dispatch">
        <div className="card">
          <div className="row">
            <Picker
              kind="contract"
              label="Open a contract"
              onPick={(files) => picking.mutate(() => openContract(files))}
            />
            <Picker kind="files" label="Attach files" onPick={attach} />
            <Picker kind="folder" label="Attach a folder" onPick={attach} />
          </div>
          <Editor text={text} marks={marks} onChange={(text) => edit({ text })} />
          <AttachedList
            attachments={attachments}
            contract={text}
            onChange={(attachments) => edit({ attachments })}
          />
          {attachments.length === 0 && (
            <small>Attach the dataset, prompts and workspaces that the contract names.</small>
          )}
        </div>
        <RunOptions options={options} onChange={(options) => edit({ options })} />
      </div>
      {sealing.data && !picking.error ? (
        <Confirm key={sealing.data.runId} {...sealing.data} />
      ) : (
        <div className="pinned">
          {error && <Problem error={error} />}
          <div className="row pager">
            <button
              type="button"
              className="primary"
              disabled={!text.trim() || sealing.isPending || Boolean(sent)}
              onClick={() => {
                picking.reset();
                sealing.mutate(draft);
              }}
            >
              {sealing.isPending ? 'Sealing…' : 'Seal the plan'}
            </button>
          </div>
        </div>
      )}
    </>
  );
}

/** The run that was last dispatched from this tab, once the server has it. */
function useSentRun(runId: string | undefined): Run | undefined {
  const { data } = useQuery({
    queryKey: ['sent', runId],
    queryFn: async () => (await api.runs.listRuns({ runId })).runs,
    enabled: runId !== undefined,
    refetchInterval: ({ state }) => !state.data?.[0]?.finishTime && LIVE_POLL_MS,
  });
  return data?.[0];
}

function Dispatched({ run, onAnother }: { run: Run; onAnother(changes: Partial<Draft>): void }) {
  return (
    <section className="banner live" aria-label="Dispatched">
      <h2>You have dispatched this as {run.runId}</h2>
      <div className="row">
        <RunBadge run={run} />
        {!run.finishTime && <RunProgress run={run} />}
      </div>
      <div className="row">
        <a className="button primary" href={pathTo('run', { run: run.runId })}>
          Open the run
        </a>
        <button type="button" onClick={() => onAnother({})}>
          Start another like it
        </button>
        <button type="button" onClick={() => onAnother({ ...EMPTY_DRAFT, tags: undefined })}>
          Start afresh
        </button>
      </div>
    </section>
  );
}

async function openContract([file]: File[]): Promise<Partial<Draft>> {
  assertFits(file?.size ?? 0);
  const bytes = await file?.arrayBuffer();
  try {
    return { text: asEdited(new TextDecoder('utf-8', { fatal: true }).decode(bytes)) };
  } catch {
    refuse([], `the file ${file?.name} is not UTF-8; save it as UTF-8`);
  }
}

function assertFits(bytes: number): void {
  if (bytes > MAX_ATTACHED_BYTES)
    refuse(
      [],
      `the console takes ${MAX_ATTACHED_BYTES / 2 ** 20} MiB of files; pack the dataset as .gz, or use "evalmesh run --server"`,
    );
}
