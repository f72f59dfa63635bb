import { useQuery } from '@tanstack/react-query';
import type { ApiKey } from '../../../../proto/gen/evalmesh/v1/admin_service_pb.js';
import type { Role } from '../../../../schemas/access-event.js';
import { api, callerQuery } from '../api.js';
import type { Params } from '../paths.js';
import { useRole } from '../roles.js';
import { Pager } from '../ui/controls.js';
import { Badge, Card, Facts, PageHeading, Table } from '../ui/layout.js';
import { Load } from '../ui/load.js';
import { Time } from '../ui/values.js';

const ABILITIES: Record<Role, string> = {
  admin: 'Makes and revokes keys with "evalmesh keys", sets the retention, and erases gold.',
  registrar: 'Adds and retires services with "evalmesh registry".',
  dispatcher: 'Starts and cancels runs, and sees their verdicts.',
  viewer: 'Sees runs, scores, histories and comparisons.',
  auditor: 'Reads the journals, and verifies runs.',
  labeller: 'Labels the outputs that a run has drawn, without seeing their variants or scores.',
  gold: 'Reads inputs, outputs and expected answers: here together with viewer, or with "evalmesh export --gold".',
};

export function KeysView({ page }: Params) {
  const { tenant, actor, expireTime, roles = [] } = useQuery(callerQuery).data ?? {};
  const own = Object.entries(ABILITIES).filter(([role]) => roles.includes(role));
  return (
    <>
      <PageHeading title="Keys" />
      <Card title="Your key" note={`${actor}, of the tenant ${tenant}`}>
        <Facts facts={{ ...Object.fromEntries(own), Expires: expireTime && <Time value={expireTime} /> }} />
      </Card>
      {useRole('admin') && <AllKeys page={page} />}
    </>
  );
}

function AllKeys({ page }: Params) {
  const query = useQuery({
    queryKey: ['keys', page],
    queryFn: () => api.admin.listKeys({ pageToken: page }),
  });
  return (
    <Load query={query}>
      {({ keys, nextPageToken }) =>
        keys.length > 0 && (
          <>
            <Card title="The tenant's keys" note="Oldest first">
              <Table stacked headings={['Key', 'State', 'Roles', '>Created']}>
                {keys.map((key) => (
                  <tr key={key.keyId}>
                    <td>
                      <b>{key.name}</b> <code className="muted">{key.keyId}</code>
                    </td>
                    <td className="narrow">
                      <State apiKey={key} />
                    </td>
                    <td>{key.roles.join(', ')}</td>
                    <td className="number muted">
                      <Time value={key.createTime} />
                    </td>
                  </tr>
                ))}
              </Table>
            </Card>
            <Pager next={nextPageToken} />
          </>
        )
      }
    </Load>
  );
}

function State({ apiKey: { revokeTime, expireTime, unconfirmed } }: { apiKey: ApiKey }) {
  if (revokeTime) return <Badge>revoked</Badge>;
  if (expireTime && Date.parse(expireTime) <= Date.now()) return <Badge>expired</Badge>;
  return (
    <>
      {unconfirmed ? <Badge tone="unsure">unconfirmed</Badge> : <Badge tone="live">active</Badge>}
      {expireTime && (
        <small>
          until <Time value={expireTime} />
        </small>
      )}
    </>
  );
}
