import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { AdminService } from '../../proto/gen/evalmesh/v1/admin_service_pb.js';
import { ResultService } from '../../proto/gen/evalmesh/v1/result_service_pb.js';
import { RunService } from '../../proto/gen/evalmesh/v1/run_service_pb.js';
import { ROLES } from '../../schemas/access-event.js';
import { evalmesh } from '../support/cli.js';
import { writeFiles } from '../support/files.js';
import { testReplica } from '../support/replica.js';
import { contractOf, runsOf, samplesOf, served, solver } from '../support/runs.js';
import { launchChromium } from './chromium.js';
import { button, gatedSolver, link, region, replicaWith, row, shows, useBrowser } from './pages.js';

describe.skipIf(!launchChromium)('lists, the registry and audit', () => {
  const { signIn, newContext } = useBrowser(launchChromium);

  it('filters runs as the terminal does, and has the contracts of old runs in its menus', async () => {
    const replica = await replicaWith();
    const { apiKey } = await replica.client(AdminService).createKey({ name: 'ada', roles: ['dispatcher'] });
    await runsOf(replica.client(RunService, apiKey)).run(contractOf(30), {
      runId: 'decided',
      tags: { team: 'a b' },
    });
    await replica.run(contractOf(0, { contractId: 'small', dataset: { samples: samplesOf(4) } }), {
      runId: 'undecided',
    });
    const list = replica.orchestrator.store.bucket('runs', 'default');
    const { value } = await list.get('undecided');
    const listAs = (runId, contractId, createTime) =>
      list.put(runId, { ...value, summary: { ...value.summary, runId, contractId, createTime } });
    await listAs('oldest', 'forgotten', '2020-03-01T23:30:00.000Z');
    await Promise.all(
      Array.from({ length: 500 }, (_, at) => listAs(`r${at}`, 'small', '2021-01-01T00:00:00.000Z')),
    );

    const page = await signIn(replica, '', await newContext({ timezoneId: 'Asia/Tokyo' }));
    const lists = (...runIds) =>
      expect.poll(() => page.locator('tbody b').allInnerTexts(), { timeout: 30_000 }).toEqual(runIds);
    const filters = [
      [() => page.getByLabel('Search runs').fill('  oldest '), 'oldest'],
      [() => page.getByLabel('Contract').selectOption('forgotten'), 'oldest'],
      [() => page.getByLabel('Verdict').selectOption('progress'), 'decided'],
      [() => page.getByRole('combobox', { name: 'By' }).selectOption('ada'), 'decided'],
      [() => link(page, 'team=a b').click(), 'decided'],
    ];
    for (const [apply, runId] of filters) {
      await link(page, 'Runs').click();
      await link(page, 'undecided').waitFor();
      await apply();
      await lists(runId);
    }
    await link(page, 'Runs').click();
    for (const label of ['From', 'To']) await page.getByLabel(label, { exact: true }).fill('2020-03-02');
    await lists('oldest');
    await shows(row(page, 'oldest'), 'Mar 2, 2020, 08:30');

    vi.stubEnv('EVALMESH_API_KEY', replica.apiKey);
    onTestFinished(() => void vi.unstubAllEnvs());
    for (const [flags, runId] of [
      ['--by ada --verdict PROGRESS', 'decided'],
      ['--since 2020-03-01 --until 2020-03-01', 'oldest'],
    ]) {
      const { stdout } = await evalmesh(
        writeFiles(),
        'runs',
        '--json',
        '--server',
        replica.url,
        ...flags.split(' '),
      );
      expect(JSON.parse(stdout).runs).toMatchObject([{ runId }]);
    }
  });

  it('shows that an endpoint has stopped, without a reload', async () => {
    const service = await served(solver().executor);
    const context = await newContext();
    await context.clock.install();
    const page = await signIn(await testReplica({ services: [service.url] }), 'registry', context);
    await shows(region(page, 'executor:solver@1'), 'healthy');
    await service.close(0);
    await page.clock.fastForward(5000);
    await shows(region(page, 'executor:solver@1'), 'unreachable');
  });

  it('lands each role on a page that it can use, and offers it no section that it cannot', async () => {
    const replica = await replicaWith();
    await replica.run(contractOf(4));
    const homes = {};
    const page = await signIn(replica);
    const refusals = [];
    page.on('response', (response) => response.status() === 403 && refusals.push(response.url()));
    for (const role of ROLES) {
      await link(page, 'evalmesh').click();
      await button(page, 'Sign out').click();
      await page.getByLabel('API key').fill(await replica.keyFor([role]));
      await page.keyboard.press('Enter');
      await button(page, 'Sign out').waitFor();
      homes[role] = await page.locator('h1').innerText();
      for (const section of await page.getByLabel('Sections').getByRole('link').all()) {
        await section.click();
        await shows(page.locator('h1'), await section.innerText());
        await page.locator('.loading').first().waitFor({ state: 'detached' });
      }
      expect(refusals, role).toEqual([]);
    }
    expect(homes).toMatchObject({
      admin: 'Keys',
      registrar: 'Registry',
      dispatcher: 'Runs',
      viewer: 'Runs',
      auditor: 'Runs',
      gold: 'Keys',
    });
  });

  it('takes an auditor from a live run to its verification and its gold reads, until the key expires', async () => {
    const { executor, openTo } = gatedSolver();
    const replica = await replicaWith(executor);
    const expireTime = '2099-01-01T00:00:00.000Z';
    const { apiKey } = await replica
      .client(AdminService)
      .createKey({ name: 'eve', roles: ['auditor'], expireTime });
    await replica.submit(contractOf(30), { runId: 'live' });
    const page = await signIn({ ...replica, apiKey });
    await link(page, 'live').click();
    await shows(page.locator('main'), /This run is still going.*Nobody has/s);
    expect(await page.locator('.bad, .fault').count()).toBe(0);
    openTo(30);
    await shows(region(page, 'Verification'), /^VERIFIED/);

    await replica.run(contractOf(30), { runId: 'live-too' });
    const results = replica.client(ResultService);
    for (let at = 0; at < 22; at++) await results.getSample({ runId: 'live', sampleId: `s${at}` });
    await results.getSample({ runId: 'live-too', sampleId: 's29' });
    await page.reload();
    await button(page, 'Show earlier reads').click();
    await expect
      .poll(() => region(page, 'Who read its gold').locator('td:nth-child(2)').allInnerTexts(), {
        timeout: 30_000,
      })
      .toEqual(Array.from({ length: 22 }, (_, at) => `sample s${21 - at}`));

    await page.goto(`${replica.url}/history`);
    await shows(page.locator('main'), 'It needs the role viewer');
    vi.useFakeTimers({ toFake: ['Date'], now: new Date(expireTime), shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    await link(page, 'Runs').click();
    await shows(page.getByRole('alert'), /You were signed out\s+the API key expired at .*209[89]/i);
  });
});
