import { useQuery } from '@tanstack/react-query';
import { type ComponentType, useEffect, useRef } from 'react';
import type { WhoAmIResponse } from '../../../proto/gen/evalmesh/v1/admin_service_pb.js';
import { api } from './api.js';
import type { Params, View } from './paths.js';
import { Roles } from './roles.js';
import { useRoute } from './route.js';
import { pageKey, signOut } from './stored-key.js';
import { Boundary, Load } from './ui/load.js';
import { nameOf } from './ui/values.js';
import { AuditView } from './views/audit.js';
import { CompareView } from './views/compare.js';
import { DispatchView } from './views/dispatch.js';
import { HistoryView } from './views/history.js';
import { RegistryView } from './views/registry.js';
import { PlanView, RunView } from './views/run.js';
import { RunsView } from './views/runs.js';
import { SamplesView } from './views/samples.js';
import { SignIn } from './views/sign-in.js';

const PAGES: Record<View, ComponentType<Params>> = {
  runs: RunsView,
  dispatch: DispatchView,
  run: RunView,
  samples: SamplesView,
  plan: PlanView,
  history: HistoryView,
  compare: CompareView,
  registry: RegistryView,
  audit: AuditView,
};
const SECTIONS = {
  runs: 'Runs',
  history: 'History',
  compare: 'Compare',
  registry: 'Registry',
  audit: 'Audit',
};

export function App() {
  return pageKey ? <SignedIn /> : <SignIn />;
}

function SignedIn() {
  const caller = useQuery({ queryKey: ['caller'], queryFn: () => api.admin.whoAmI({}) });
  if (caller.data) return <Shell caller={caller.data} />;
  return (
    <main>
      <Load query={caller}>{() => null}</Load>
    </main>
  );
}

function Shell({ caller: { tenant, actor, roles } }: { caller: WhoAmIResponse }) {
  const { view, params } = useRoute();
  const Page = PAGES[view];
  const section = view in SECTIONS && !params.run ? view : 'runs';
  const place = `${view}/${params.run}`;
  const main = useRef<HTMLElement>(null);
  // As after a page load, the keyboard starts from the new content.
  useEffect(() => void (place && main.current?.focus({ preventScroll: true })), [place]);
  return (
    <Roles value={roles}>
      <header className="top">
        <a className="brand" href="runs">
          evalmesh
        </a>
        <nav className="tabs" aria-label="Sections">
          {Object.entries(SECTIONS).map(([name, label]) => (
            <a key={name} href={name} aria-current={name === section ? 'page' : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <span className="caller muted" title={`${actor}: ${roles.join(', ')}`}>
          {tenant} · {nameOf(actor)}
        </span>
        <button type="button" className="quiet" onClick={signOut}>
          Sign out
        </button>
      </header>
      <main key={place} ref={main} tabIndex={-1}>
        <Boundary>
          <Page {...params} />
        </Boundary>
      </main>
    </Roles>
  );
}
