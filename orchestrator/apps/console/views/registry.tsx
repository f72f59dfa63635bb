import { useQuery } from '@tanstack/react-query';
import type { RegisteredService } from '../../../../proto/gen/evalmesh/v1/registry_service_pb.js';
import { type Descriptor, serviceKey } from '../../../../schemas/service.js';
import { api, IDLE_POLL_MS } from '../api.js';
import type { Params } from '../paths.js';
import { Pager } from '../ui/controls.js';
import { Badge, Card, Empty, Facts, PageHeading } from '../ui/layout.js';
import { Load } from '../ui/load.js';
import { Fields, Folded, Time } from '../ui/values.js';

/** Each service that is shown has its endpoints checked, for as long as it is shown. */
const PAGE_SIZE = 20;

export function RegistryView({ page }: Params) {
  const query = useQuery({
    queryKey: ['services', page],
    queryFn: () => api.registry.listServices({ pageSize: PAGE_SIZE, pageToken: page }),
    refetchInterval: IDLE_POLL_MS,
  });
  return (
    <>
      <PageHeading title="Registry" note="What a version is never changes. Where it runs may." />
      <Load query={query}>
        {({ services, nextPageToken }) => (
          <>
            {services.length === 0 && (
              <Empty title="No services are registered">
                Add a running executor, evaluator or judge with <code>evalmesh registry add URL</code>.
              </Empty>
            )}
            {services.map((service) => (
              <Service key={serviceKey(service)} {...service} />
            ))}
            <Pager next={nextPageToken} />
          </>
        )}
      </Load>
    </>
  );
}

function Service(service: RegisteredService) {
  const { kinds, descriptorJson, identityDigest, createTime, retireTime } = service;
  const descriptor: Descriptor = JSON.parse(descriptorJson);
  const { capabilities = {}, fingerprintFacets = {}, metrics } = descriptor;
  const declared = (value: object) =>
    Object.keys(value).length > 0 ? <Fields value={value} /> : <span className="muted">none declared</span>;
  const note = (
    <>
      {kinds.join(', ')} · registered <Time value={createTime} />{' '}
      {retireTime && <Badge tone="unsure">retired</Badge>}
    </>
  );
  return (
    <Card title={serviceKey(service)} note={note}>
      <Facts
        facts={{
          Endpoints: <Endpoints {...service} />,
          Capabilities: declared(capabilities),
          Facets: declared(fingerprintFacets),
          Metrics: metrics?.map(({ metricId }) => metricId).join(', '),
          Identity: <code>{identityDigest}</code>,
        }}
      />
      <Folded label="Declaration, as JSON" value={descriptor} />
    </Card>
  );
}

function Endpoints({ registryId, version, endpoints }: RegisteredService) {
  const { data, error } = useQuery({
    queryKey: ['health', registryId, version],
    queryFn: () => api.registry.getService({ registryId, version }),
    gcTime: 0,
    refetchInterval: IDLE_POLL_MS,
    // A hidden tab does not poll.
    refetchOnWindowFocus: true,
  });
  if (endpoints.length === 0) return <span className="muted">none</span>;
  return endpoints.map(({ url }) => {
    // When a check fails, the answer before it says nothing of the endpoint as it is now.
    const health = error ? undefined : data?.health.find((each) => each.url === url);
    return (
      <div key={url} className="row">
        <code>{url}</code>
        {health ? (
          <Badge tone={health.status === 'healthy' ? 'good' : 'fault'}>{health.status}</Badge>
        ) : (
          <Badge>{error || data ? 'not checked' : 'checking'}</Badge>
        )}
        <span className="muted">{health?.problem ?? health?.protocol}</span>
      </div>
    );
  });
}
