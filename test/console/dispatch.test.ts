import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { AdminService } from '../../proto/gen/evalmesh/v1/admin_service_pb.js';
import { writeFile, writeFiles } from '../support/files.js';
import { contractOf, solver } from '../support/runs.js';
import { launchChromium } from './chromium.js';
import { button, editorOf, link, pick, region, replicaWith, shows, typeOver, useBrowser } from './pages.js';

it("keeps the editor out of the console's first script, and out of the exported report", () => {
  const holders = readdirSync('dist/console', { recursive: true }).filter(
    (file) =>
      /\.(c?js|css)$/.test(file) && readFileSync(join('dist/console', file), 'utf8').includes('cm-gutter'),
  );
  expect(holders).toEqual([expect.stringMatching(/^assets.dispatch-/)]);
});

describe.skipIf(!launchChromium)('dispatch', () => {
  const { signIn } = useBrowser(launchChromium);
  const seal = (page) => button(page, 'Seal the plan').click();
  const runIdsOf = async ({ runs }) => (await runs.listRuns({})).runs.map(({ runId }) => runId);
  const rowsOf = (count) =>
    Array.from({ length: count }, (_, input) =>
      JSON.stringify({ id: `s${input}`, input, expected: 'yes' }),
    ).join('\n');

  it('takes an ordinary dispatcher from files, through errors in place and a trial, to the full run', async () => {
    const { executor, calls } = solver({ capabilities: { maxInFlight: 64, workspace: true } });
    const replica = await replicaWith(executor);
    const page = await signIn({ ...replica, apiKey: await replica.keyFor(['dispatcher']) }, 'dispatch');
    await page.setViewportSize({ width: 390, height: 700 });
    const contract = contractOf(0, { dataset: '../data/rows.jsonl' });
    contract.variants[1].workspace = { directory: 'fixtures/repo' };
    const file = writeFile(
      'release.yaml',
      `${'# a line\n'.repeat(80)}${stringify({ ...contract, trails: 2 })}`,
    );
    await page.getByLabel('Open a contract').setInputFiles(file);
    await seal(page);
    await shows(page.getByRole('alert'), /contract\.yaml:\d+: trails/i);
    await shows(page.locator('.cm-lintRange-error').first(), 'trails');
    const { y, height } = await page.getByRole('alert').boundingBox();
    expect([y > 0, y + height < 700]).toEqual([true, true]);

    writeFileSync(file, stringify(contract).replaceAll('\n', '\r\n'));
    await page.getByLabel('Open a contract').setInputFiles(file);
    await shows(editorOf(page), /^schemaVersion/);
    await page
      .getByLabel('Attach a folder')
      .setInputFiles(join(writeFiles({ 'repo/src/a.txt': 'a' }), 'repo'));
    expect(await page.getByLabel('Path of repo').inputValue()).toBe('fixtures/repo');
    await seal(page);
    await shows(page.getByRole('alert'), /dataset\.file: .*rows\.jsonl does not exist.*attach it/i);
    await pick(page, 'Attach files', { 'rows.jsonl': `${rowsOf(2)}\n{oops` });
    await page.getByLabel('Path of rows.jsonl').waitFor();
    await seal(page);
    await shows(page.getByRole('alert'), /\.\.\/data\/rows\.jsonl:3: /i);

    await pick(page, 'Attach files', { 'rows.jsonl': rowsOf(30) });
    await page.getByRole('alert').waitFor({ state: 'detached' });
    await page.getByLabel('Only so many samples').fill('5');
    await seal(page);
    await shows(region(page, 'This run'), '10 trials only');
    expect(calls).toHaveLength(0);
    await page.getByLabel('Tags').fill('team=web search');
    await button(page, 'Dispatch 10 calls').click();

    await link(page, 'Run in full').click();
    await shows(editorOf(page), /^# The contract of run release-/);
    await seal(page);
    await shows(region(page, 'This run'), '50 calls to make, and 10 to reuse');
    await button(page, 'Dispatch 50 calls').click();
    await shows(region(page, 'Verdict'), /PROGRESS\s+new is better than old on correct: \+50.0 points/);
    expect(calls).toHaveLength(60);
    expect((await replica.runs.listRuns({ tags: { team: 'web search' } })).runs).toMatchObject([
      { partial: true },
    ]);
  });

  it('starts one run through a lost request, a lost reply, a reload, a double click and Back', async () => {
    const { executor, calls } = solver();
    const replica = await replicaWith(executor);
    const page = await signIn(replica, 'dispatch');
    await typeOver(page, 'typed: over\nand: gone');
    await typeOver(page, stringify(contractOf(4)));
    const sentIds = [];
    await page.route('**/SubmitRun', async (route) => {
      if (sentIds.push(route.request().postDataJSON().runId) > 1) await route.fetch();
      await route.abort();
    });
    await seal(page);
    await button(page, 'Dispatch 8 calls').click();
    await shows(page.getByRole('alert'), 'The server does not answer');
    await page.reload();
    await shows(
      page.getByRole('status'),
      `You dispatched ${sentIds[0]}, and the server has not confirmed it`,
    );

    await seal(page);
    await button(page, 'Dispatch 8 calls').dblclick();
    await shows(page.getByRole('alert'), 'The server does not answer');
    await page.reload();
    await shows(region(page, 'Dispatched'), sentIds[0]);
    expect(await button(page, 'Seal the plan').isDisabled()).toBe(true);
    await link(page, 'Open the run').click();
    await region(page, 'Verdict').waitFor();
    await page.goBack();
    await shows(editorOf(page), 'contractId: release');
    expect([await runIdsOf(replica), calls.length]).toEqual([[...new Set(sentIds)], 8]);

    await page.unroute('**/SubmitRun');
    await button(page, 'Start another like it').click();
    await seal(page);
    await page.getByLabel('Run id').fill(sentIds[0]);
    await button(page, 'Dispatch 8 calls').click();
    await shows(page.getByRole('alert'), /exists already: test submitted it on .* Nothing was dispatched/);
    await page.getByLabel('Run id').fill(' second ');
    await button(page, 'Dispatch 8 calls').dblclick();
    await region(page, 'Verdict').waitFor();
    expect([await runIdsOf(replica), calls.length]).toEqual([['second', sentIds[0]], 16]);

    await button(page, 'Sign out').click();
    await page.getByLabel('API key').waitFor();
    expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain('contractId');
  });

  it("asks for the dataset to run another key's run again, and withholds its MCP settings", async () => {
    const replica = await replicaWith(solver({ capabilities: { mcp: 'native-config' } }).executor);
    await replica.run(contractOf(4), { runId: 'plain', partial: { limit: 2 } });
    const contract = contractOf(4, { contractId: 'tools' });
    contract.variants[0].mcpConfig = { mcpServers: { a: { command: 'a', env: { TOKEN: 'private' } } } };
    await replica.run(contract, { runId: 'tools' });
    expect((await replica.runs.getSubmission({ runId: 'tools' })).contractJson).toContain('private');

    const page = await signIn({ ...replica, apiKey: await replica.keyFor(['dispatcher']) }, 'run?run=plain');
    await region(page, 'Calls').waitFor();
    expect(await page.locator('a[href^=samples]').count()).toBe(0);
    await link(page, 'Run in full').click();
    await shows(editorOf(page), /uploaded by another key.*file: samples\.csv/s);
    expect(await page.getByLabel('Reuse the calls of').inputValue()).toBe('plain');
    await replica.client(AdminService).eraseGold({ runId: 'plain' });
    await page.goto(`${replica.url}/dispatch?again=plain`);
    await page.waitForURL((url) => url.search === '');
    expect(await page.getByLabel('Reuse the calls of').inputValue()).toBe('');
    await page.goto(`${replica.url}/dispatch?again=tools`);
    await shows(page.getByRole('alert'), 'only the key that submitted it');
  });
});
