import { keepPreviousData, useQuery } from '@tanstack/react-query';
import type { AccessEvent } from '../../../../schemas/access-event.js';
import type { RunEvent } from '../../../../schemas/event.js';
import type { Receipt } from '../../../../schemas/frame.js';
import { countOf } from '../../../views/numbers.js';
import { api, LIVE_POLL_MS } from '../api.js';
import type { Params } from '../paths.js';
import { useMayOpen } from '../roles.js';
import { goTo, readForm } from '../route.js';
import { Pager } from '../ui/controls.js';
import { Card, PageHeading, Table } from '../ui/layout.js';
import { Load } from '../ui/load.js';
import { Fields } from '../ui/values.js';
import { GoldReads } from './gold-reads.js';
import { RunFrame } from './run-frame.js';

const PAGE_SIZE = 100;

interface Verification {
  events: number;
  records: number;
  gold: string;
  receipt?: Receipt;
  fault?: { place: string; reason: string };
}

export function AuditView({ run: runId, page }: Params) {
  const hasFrame = useMayOpen()('run');
  if (runId && hasFrame) return <RunFrame>{() => <RunAudit runId={runId} page={page} />}</RunFrame>;
  return (
    <>
      <PageHeading
        title={runId ?? 'Audit'}
        note={!runId && 'Who read gold, and who changed keys and services.'}
      >
        <form className="row" onSubmit={(event) => goTo('audit', readForm(event))}>
          <input name="run" aria-label="Run id" placeholder="Run id" required />
          <button type="submit">Verify a run</button>
        </form>
      </PageHeading>
      {runId ? <RunAudit runId={runId} page={page} /> : <Events page={page} />}
    </>
  );
}

function RunAudit({ runId, page }: { runId: string; page?: string }) {
  // The list decides, and not the journal: one whose end was cut off would pass for a live run's.
  const query = useQuery({
    queryKey: ['is-live', runId],
    queryFn: async () => (await api.runs.listRuns({ runId })).runs.some(({ finishTime }) => !finishTime),
    gcTime: 0,
    refetchInterval: ({ state }) => state.data === true && LIVE_POLL_MS,
  });
  return (
    <Load query={query}>
      {(isLive) => (
        <>
          {isLive ? (
            <p className="banner plain">
              This run is still going. It is signed, and verified here, when it ends.
            </p>
          ) : (
            <Verified runId={runId} />
          )}
          <GoldReads runId={runId} />
          <Events key={String(isLive)} runId={runId} page={page} />
        </>
      )}
    </Load>
  );
}

function Verified({ runId }: { runId: string }) {
  // An earlier answer says nothing of the journal as it is now.
  const query = useQuery({
    queryKey: ['verify', runId],
    queryFn: () => api.audit.verifyRun({ runId }),
    gcTime: 0,
  });
  if (query.isPending) return <p className="banner plain">Verifying the journal and its evidence…</p>;
  return (
    <Load query={query}>
      {({ verified, verificationJson }) => {
        const { events, records, gold, receipt, fault }: Verification = JSON.parse(verificationJson);
        return (
          <section className={`banner verdict ${verified ? 'good' : 'bad'}`} aria-label="Verification">
            <h2>{verified ? 'VERIFIED' : 'NOT VERIFIED'}</h2>
            <p className="lead sentence">
              {verified
                ? `${countOf(events, 'event')} and ${countOf(records, 'evidence record')} match the signed receipt.`
                : `${fault?.place}: ${fault?.reason}`}
            </p>
            {gold === 'erased' && <p>The run's gold was erased, so its evidence could not be checked.</p>}
            {receipt && <Fields value={{ key: receipt.keyId, 'chain head': receipt.chainHead }} />}
          </section>
        );
      }}
    </Load>
  );
}

function Events({ runId, page }: Params) {
  const query = useQuery({
    queryKey: ['events', runId, page],
    queryFn: () => api.audit.listEvents({ runId, pageSize: PAGE_SIZE, pageToken: page }),
    placeholderData: keepPreviousData,
  });
  return (
    <Load query={query}>
      {({ eventsJson, nextPageToken }) => (
        <>
          <Card title={runId ? 'Events' : 'Access journal'} note="Oldest first">
            {eventsJson.length === 0 ? (
              <p className="muted">Nothing has been recorded yet.</p>
            ) : (
              <Table stacked headings={['>#', 'Time (UTC)', 'Event', 'Data']}>
                {eventsJson.map((text) => (
                  <EventRow key={text} event={JSON.parse(text)} />
                ))}
              </Table>
            )}
          </Card>
          <Pager next={nextPageToken} />
        </>
      )}
    </Load>
  );
}

function EventRow({ event }: { event: RunEvent | AccessEvent }) {
  const { sequence, time, eventKind, data } = event;
  return (
    <tr>
      <td className="number muted">{sequence}</td>
      <td className="whole muted">{time.replace('T', ' ').replace('Z', '')}</td>
      <td className="whole">{eventKind}</td>
      <td className="notes">
        <Fields value={'actor' in event ? { actor: event.actor, ...data } : data} />
      </td>
    </tr>
  );
}
