import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { exportHtml } from '../orchestrator/apps/cli/view/export-html.js';
import { VIEWS } from '../orchestrator/apps/console/paths.js';
import { AdminService } from '../proto/gen/evalmesh/v1/admin_service_pb.js';
import { ResultService } from '../proto/gen/evalmesh/v1/result_service_pb.js';
import { ROLES } from '../schemas/access-event.js';
import { defineJudge } from '../services/sdk/sdk.entry.js';
import { launchChromium } from './console/chromium.js';
import { link, region, replicaWith, row, shows, useBrowser } from './console/pages.js';
import { CLI, evalmesh } from './support/cli.js';
import { writeFile, writeFiles } from './support/files.js';
import { testReplica } from './support/replica.js';
import { contractOf, samplesOf, served, solver } from './support/runs.js';
import { standIn } from './support/stand-in.js';

const MARKUP = '<img src=x onerror="document.title=1"></pre><script>document.title=2</script>';
const SECRET = 'the-gold-answer';

/** `new` gets every even sample wrong and fails on s1. Only `old` reports tokens, and only for half its calls. */
async function regressedRun() {
  const { executor } = solver({
    capabilities: { maxInFlight: 64, trace: 'optional' },
    execute({ variantId, input }) {
      if (variantId === 'new' && input.index === 1)
        return { failure: { code: 'output-truncated', message: MARKUP } };
      const answer = variantId === 'new' && input.index % 2 === 0 ? 'wrong' : SECRET;
      const usage = variantId === 'old' && input.index % 2 === 0 ? { totalTokens: 10 } : undefined;
      return { output: `${MARKUP} is ${answer}`, usage, trace: { step: 'looked it up' } };
    },
  });
  const judge = defineJudge({
    registryId: 'judge:house',
    version: '1',
    capabilities: { maxInFlight: 64 },
    invoke: () => ({
      output: JSON.stringify({ scores: [{ metricId: 'tone', score: 4, reason: 'Rather <b>curt</b>.' }] }),
    }),
  });
  const replica = await replicaWith(executor, judge);
  const samples = samplesOf(60).map(({ sampleId, input }) => ({
    sampleId: input === 59 ? MARKUP : sampleId,
    input: { index: input, text: MARKUP },
    expected: SECRET,
  }));
  const contract = contractOf(0, {
    dataset: { datasetId: 'numbers', version: '1', samples: samples.reverse() },
    evaluators: [
      {
        evaluatorKind: 'criteria',
        assertions: [
          { type: 'contains', value: SECRET },
          { type: 'contains', value: ' is ' },
        ],
      },
      {
        evaluatorKind: 'rubric-judge',
        evaluatorId: 'quality',
        rubrics: [{ metricId: 'tone', criterionId: 'tone', prompt: 'Grade it.', rubric: '5 is kind.' }],
        judges: [{ memberId: 'a', model: 'stand-in', judge: { registryId: 'judge:house', version: '1' } }],
      },
    ],
    decision: { decisionKind: 'analysis', analysisId: 'pass:new-vs-old' },
  });
  // An id that no path could hold.
  const { runId } = await replica.run(contract, { runId: '../pr 7?a=%25#b' });
  return { ...replica, runId };
}

it('serves every view under a strict policy, and no other file', async () => {
  const { url } = await testReplica();
  for (const view of ['', ...VIEWS]) {
    const { status, headers } = await fetch(`${url}/${view}?run=x`);
    expect([status, headers.get('content-type')]).toEqual([200, 'text/html; charset=utf-8']);
    expect(headers.get('content-security-policy')).toMatch(
      /^default-src 'none'; script-src 'self'; style-src 'self';/,
    );
    expect(headers.get('content-security-policy')).not.toMatch(/unsafe|\*|http|(?<!img-src 'self' )data:/);
  }
  for (const path of ['report.cjs', 'assets/..%2Freport.cjs', 'assets/none.js', 'runs/x'])
    expect((await fetch(`${url}/${path}`)).status).toBe(404);
  expect((await fetch(`${url}/runs`, { method: 'POST' })).status).toBe(404);
});

describe.skipIf(!launchChromium)('in a browser', () => {
  const { open, signIn, newContext } = useBrowser(launchChromium);

  it('shows the images that a sample holds, but no SVG and nothing from an address', async () => {
    const replica = await testReplica();
    const input = {
      photo:
        'data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==',
      drawing: `data:image/svg+xml;base64,${btoa('<svg xmlns="http://www.w3.org/2000/svg" onload="document.title=1"/>')}`,
      remote: { type: 'image_url', image_url: { url: `${(await standIn(() => ({}))).url}/cat.png` } },
    };
    const samples = [{ sampleId: 'cat', input, expected: 'cat', recorded: { reply: 'cat' } }];
    const { runId } = await replica.run(
      contractOf(0, {
        dataset: { datasetId: 'photos', version: '1', samples },
        variants: [{ variantId: 'logs', recorded: { output: 'reply' } }],
        decision: undefined,
      }),
    );
    const page = await signIn(replica, `samples?run=${runId}&sample=cat`);
    await shows(page.locator('main'), 'supplied, not called');
    const widths = () =>
      page.locator('main img').evaluateAll((images) => images.map((image) => image.naturalWidth));
    await expect.poll(widths).toEqual([1]);
  });

  it('signs in with a key, and out when it is revoked', async () => {
    const replica = await testReplica();
    const admin = replica.client(AdminService);
    const { apiKey, key } = await admin.createKey({ name: 'ada', roles: ['viewer'] });
    const page = await open(`${replica.url}/registry`);
    await page.getByLabel('API key').fill('wrong');
    await page.keyboard.press('Enter');
    await shows(page.getByRole('alert'), 'not accepted');

    await page.getByLabel('API key').fill(` ${apiKey} `);
    await page.keyboard.press('Enter');
    await shows(page.locator('main'), 'No services are registered');
    expect(await page.evaluate(() => localStorage.length)).toBe(0);
    await link(page, 'Runs').press('Enter');
    await shows(page.locator('main'), 'No runs yet');

    await admin.revokeKey({ keyId: key.keyId });
    await link(page, 'History').click();
    await shows(page.getByRole('alert'), /You were signed out\s+the API key was revoked at/i);
  });

  describe('with several tabs', () => {
    async function tabsOn({ url }) {
      const context = await newContext();
      return (path) => open(`${url}/${path}`, url, context);
    }

    async function enter(page, apiKey, { remember }) {
      await page.getByLabel('API key').fill(apiKey);
      await page.getByLabel('Stay signed in').setChecked(remember);
      await page.getByRole('button', { name: 'Sign in' }).click();
      await page.getByRole('button', { name: 'Sign out' }).waitFor();
    }

    it('clears the gold of every tab on signing out, without waiting for the server', async () => {
      const replica = await regressedRun();
      const tab = await tabsOn(replica);
      const sample = `samples?${new URLSearchParams({ run: replica.runId, sample: 's2' })}`;
      const [own, away, first] = [await tab(sample), await tab(sample), await tab(sample)];
      for (const page of [own, away]) await enter(page, await replica.keyFor(ROLES), { remember: false });
      await enter(first, replica.apiKey, { remember: true });
      const second = await tab(sample);
      for (const page of [own, away, first, second]) await shows(page.locator('body'), SECRET);
      await away.goto('about:blank');

      // A reload that is answered with 204 leaves the old page in place, as a slow server does.
      await second.route('**/samples?*', (route) => route.fulfill({ status: 204 }));
      await first.getByRole('button', { name: 'Sign out' }).click();
      await shows(second.locator('body'), /^$/);
      await away.goBack();
      for (const page of [own, away, first]) await shows(page.locator('body'), /^Sign in to evalmesh/);
    });

    it('never sends another key than the one whose name it shows', async () => {
      const replica = await testReplica();
      const tab = await tabsOn(replica);
      const other = await replica.keyFor(ROLES, 'other');
      const first = await tab('runs');
      await enter(first, replica.apiKey, { remember: true });
      const second = await tab('runs');
      await shows(second.locator('main'), 'No runs yet');

      await first.getByRole('button', { name: 'Sign out' }).click();
      await enter(first, other, { remember: true });
      await shows(second.locator('.caller'), 'other · test');
      await shows(second.locator('main'), 'No runs yet');

      // A tab gets no event for its own change, so this is a change that it has not yet heard of.
      const sent = [];
      second.on('request', (request) => sent.push(request.url().split('/').pop()));
      await second.evaluate((key) => localStorage.setItem('evalmesh.key', key), replica.apiKey);
      await link(second, 'Registry').click();
      await shows(second.locator('.caller'), 'default · test');
      expect(sent[0]).toBe('registry');
    });

    it('keeps the other tabs when the key of one is revoked', async () => {
      const replica = await testReplica();
      const tab = await tabsOn(replica);
      const admin = replica.client(AdminService);
      const { apiKey, key } = await admin.createKey({ name: 'ada', roles: ['viewer'] });
      const [revoked, kept] = [await tab('runs'), await tab('runs')];
      await enter(revoked, apiKey, { remember: false });
      await enter(kept, replica.apiKey, { remember: true });
      await shows(revoked.locator('.caller'), 'ada');
      await shows(revoked.locator('main'), 'No runs yet');
      await admin.revokeKey({ keyId: key.keyId });
      await link(revoked, 'History').click();
      for (const page of [revoked, kept]) await shows(page.locator('.caller'), 'default · test');
    });
  });

  it('leads from a verdict to a regressed sample, whose markup stays text, and audits the read', async () => {
    const replica = await regressedRun();
    const page = await signIn(replica);
    await link(page, replica.runId).click();
    await shows(region(page, 'Verdict'), /^REGRESSION/);
    await shows(region(page, 'Failures'), /ran out of tokens.*new\s+s1\s+1/s);
    await shows(row(region(page, 'Calls'), 'old'), /at least 300\s+from 30 of 60 attempts\s+not reported$/);
    await shows(row(region(page, 'Calls'), 'new'), /59 of 60\s+1 failed.*(\s+not reported){4}$/s);
    // 30 wrong and 29 right: the failed call is in neither bar.
    expect(await region(page, 'pass').locator('svg rect').allTextContents()).toEqual([
      '60 samples at 100.0%',
      '30 samples at 0.0%',
      '29 samples at 100.0%',
    ]);

    await link(page, 'pass').click();
    await shows(row(page, /^s1[^\d]/), /true.*failed\s+output-truncated\s+not compared/s);
    await page.getByRole('button', { name: 'Next page' }).click();
    await expect.poll(() => page.locator('tbody tr').count(), { timeout: 30_000 }).toBe(10);
    await page.getByRole('button', { name: 'Previous page' }).click();
    await link(page, MARKUP).waitFor();
    await shows(page.locator('tbody tr').first(), /^s58\s.*\strue\s.*\sfalse\s.*\sregressed/s);
    await link(page, 's58').click();
    await page.reload();

    const [old, next] = [region(page, 'old'), region(page, 'new')];
    await shows(next.locator('pre').first(), `${MARKUP} is wrong`);
    expect([await old.locator('del').allInnerTexts(), await next.locator('ins').allInnerTexts()]).toEqual([
      [SECRET],
      ['wrong'],
    ]);
    expect(await next.locator('.badge').allInnerTexts()).toEqual(['not met', 'met']);
    await next.getByText('2 attempts').click();
    await next.getByText('Trace').click();
    await shows(next, /Judge a gave 4: Rather <b>curt<\/b>.*Attempt 1 completed.*looked it up/s);
    expect(await page.locator('main img, main script').count()).toBe(0);

    await link(page.getByLabel('This run'), 'Audit').click();
    await shows(region(page, 'Verification'), /^VERIFIED/);
    await shows(region(page, 'Events'), 'run.submitted');
    await link(page.getByLabel('Sections'), 'Audit').click();
    await shows(region(page, 'Access journal'), 'gold.read');
    await link(page, 'Registry').click();
    await shows(region(page, 'executor:solver@1'), /healthy.*maxInFlight 64/s);
  });

  it('shows a viewer scores, and no gold', async () => {
    const { url, runId, keyFor, client } = await regressedRun();
    const apiKey = await keyFor(['viewer']);
    // s3 is on the list's second page.
    const page = await signIn(
      { url, apiKey },
      `samples?${new URLSearchParams({ run: runId, sample: 's3' })}`,
    );
    await shows(page.locator('main'), /s3\s+true\s+true\s+unchanged.*need a key with the role gold/s);
    expect(await page.content()).not.toContain(SECRET);
    await expect(client(ResultService, apiKey).getSample({ runId, sampleId: 's3' })).rejects.toThrow(
      'PERMISSION_DENIED',
    );
    expect(await link(page, 'Audit').count()).toBe(0);
  });

  it('breaks a history where the measurement changed, and gives an undecided run no green', async () => {
    const replica = await replicaWith();
    const { run } = replica;
    const first = contractOf(30);
    await run(first, { runId: 'a1' });
    await run(first, { runId: 'a2' });
    await run(first, { runId: 'a2-again', reuse: { runId: 'a2' } });
    await run({ ...first, version: '2', policy: { execution: { maxConcurrency: 2 } } }, { runId: 'a3' });
    const fewer = contractOf(0, {
      version: '3',
      dataset: { datasetId: 'numbers', version: '2', samples: samplesOf(4) },
    });
    await run(fewer, { runId: 'b1' });
    await run(fewer, { runId: 'b2' });

    const page = await signIn(replica, 'history?contract=release');
    await shows(region(page, 'Break'), /dataset/);
    await shows(region(page, 'Partition 1'), '3 measurements in 4 runs');
    await shows(row(page, 'a2-again'), 'one measurement with a2');
    await shows(row(page, 'a3'), /conditional.*maxConcurrency/s);
    const chart = region(page, 'Trend').getByRole('img');
    const attributes = (marks, name) =>
      chart.locator(marks).evaluateAll((all, name) => all.map((mark) => mark.getAttribute(name)), name);
    expect((await attributes('[aria-label=line] path', 'd')).map((path) => path.split('L').length)).toEqual([
      3, 2,
    ]);
    expect((await attributes('[aria-label=dot] > *', 'fill')).map((fill) => fill === 'var(--paper)')).toEqual(
      [false, false, true, false, false],
    );

    await link(row(page, 'a3'), 'Compare').click();
    await shows(region(page, 'Differences'), /correct\s+new\s+80.0%\s+80.0%/);
    await page.getByLabel('After').fill('b1');
    await page.keyboard.press('Enter');
    await shows(region(page, 'Comparability'), /^CONDITIONAL.*They share 4 rows. Left out: 26 rows/s);
    expect(await region(page, 'Differences').count()).toBe(1);

    await link(page, 'Runs').click();
    await shows(row(page, 'b1').locator('.badge.unsure'), 'no verdict');
    await link(page, 'b1').click();
    await shows(region(page, 'Verdict'), /^NO VERDICT/);
    expect(await page.locator('.good').count()).toBe(0);
  });

  it('says of a run, a comparison and a history what the terminal says', async () => {
    // Only some calls report a cost, so the others' `behavior` is partial. One call of `new` fails.
    const { executor } = solver({
      execute({ variantId, input }) {
        if (variantId === 'new' && input === 1) return { failure: { code: 'output-truncated' } };
        const providerCost = input % 2 === 0 ? { amount: 0.5, currency: 'USD' } : undefined;
        return {
          output: input % 5 === 0 ? 'no' : 'yes',
          usage: { inputTokens: input, outputTokens: 1, providerCost },
        };
      },
    });
    const replica = await replicaWith(executor);
    const assertions = [
      { type: 'contains', value: 'yes' },
      { type: 'min_length', value: 1 },
      { type: 'cost_max', value: 1 },
    ];
    const contract = contractOf(40, {
      evaluators: [
        { evaluatorKind: 'criteria', assertions },
        { evaluatorKind: 'measure', measure: 'tokens', quantile: 0.5 },
      ],
      decision: { decisionKind: 'analysis', analysisId: 'behavior:new-vs-old' },
    });
    for (const runId of ['first', 'second']) await replica.run(contract, { runId });
    vi.stubEnv('EVALMESH_API_KEY', replica.apiKey);
    onTestFinished(() => void vi.unstubAllEnvs());
    const page = await signIn(replica);

    /** The terminal's intervals and qualified numbers, each of which must be a whole cell of the page too. */
    async function cellsInBoth(words, path, title) {
      const { stdout } = await evalmesh(writeFiles(), ...words, '--server', replica.url);
      await page.goto(`${replica.url}/${path}`);
      await region(page, title).waitFor();
      const shown = (await page.locator('main').innerText()).split(/[\n\t]/);
      const cells = stdout
        .replaceAll(' (lower is better)', '')
        .split(/\n| {2,}/)
        .filter((cell) => /^[-+\d].*( to |partial)|^at least|^\S+ \(p50\)/.test(cell));
      expect(
        shown.map((cell) => cell.trim().replace(/^TOKENS.*/, (heading) => heading.toLowerCase())),
      ).toEqual(expect.arrayContaining(cells));
      return cells.join('\n');
    }

    const report = await cellsInBoth(['show', 'second'], 'run?run=second', 'Calls');
    for (const text of ['5.00 (partial)', 'with the missing scores)', 'at least 10.00 USD'])
      expect(report).toContain(text);
    const compared = await cellsInBoth(
      ['compare', 'first', 'second'],
      'compare?left=first&right=second',
      'Differences',
    );
    for (const text of [
      '5.00 (partial)\n5.00 (partial)\n0 (partial)',
      'with the missing scores)',
      'tokens (p50)',
    ])
      expect(compared).toContain(text);
    const history = await cellsInBoth(['history', 'release'], 'history?contract=release', 'Partition 1');
    expect(history).toMatch(/^0 \(partial\)\n.* with the missing scores\)\n/);
    expect(report).toContain(history.split('\n').slice(0, 2).join('\n'));
    const quantiles = ['history', 'release', '--analysis', 'tokens:old'];
    expect(
      await cellsInBoth(quantiles, 'history?contract=release&analysis=tokens:old', 'Partition 1'),
    ).toContain('tokens:old (p50)');
  });

  it('exports one page that needs nothing else, with gold only when asked', async () => {
    const replica = await regressedRun();
    const { runId, client, keyFor } = replica;
    const exported = async (gold, connection = replica) => {
      let html = '';
      for await (const text of exportHtml(connection, runId, { gold })) html += text;
      return html;
    };
    const plain = await exported(false);
    expect(plain).toContain('REGRESSION');
    for (const gold of [SECRET, 'curt', 'looked it up', '5 is kind']) expect(plain).not.toContain(gold);
    const viewerKey = await keyFor(['viewer']);
    await expect(exported(true, { client: (service) => client(service, viewerKey) })).rejects.toThrow(
      'PERMISSION_DENIED',
    );

    const page = await open(pathToFileURL(writeFile('report.html', await exported(true))).href, 'none');
    await shows(page.locator('#sample-s58'), `${MARKUP} is ${SECRET}`);
    expect(await page.locator('script, img, link').count()).toBe(0);
    expect(await region(page, 'Estimates').getByRole('img').count()).toBe(4);
    // The policy admits the stylesheet.
    expect(await page.locator('main').evaluate((main) => getComputedStyle(main).display)).toBe('flex');

    await client(AdminService).eraseGold({ runId });
    expect(await exported(false)).toContain('REGRESSION');
    await expect(exported(true)).rejects.toThrow('GOLD_ERASED');
  });

  it('opens local runs with "evalmesh view", for the holder of its link alone', async () => {
    const cwd = writeFiles({ 'contract.json': contractOf(30) });
    const service = await served(solver().executor);
    const args = join(cwd, 'args');
    const opener = writeFile('opener', `#!/bin/sh\nprintf %s "$1" > '${args}'\n`);
    await execa('chmod', ['+x', opener]);
    await evalmesh(cwd, 'run', 'contract.json', '--service', service.url, '--run-id', 'first');
    const env = { BROWSER: opener, EVALMESH_SERVER: undefined };
    const view = execa(process.execPath, [CLI, 'view', 'first'], { cwd, env, reject: false });
    onTestFinished(() => void view.kill());
    const [printed] = await once(createInterface(view.stdout), 'line');
    const { origin, hostname, hash } = new URL(printed);
    expect([hostname, hash]).toEqual(['127.0.0.1', expect.stringMatching(/^#key=.{43}$/)]);

    for (const authorization of [undefined, 'Bearer guess']) {
      const headers = { 'content-type': 'application/json', ...(authorization && { authorization }) };
      const reply = await fetch(`${origin}/evalmesh.v1.RunService/ListRuns`, {
        method: 'POST',
        headers,
        body: '{}',
      });
      expect(reply.status).toBe(401);
    }

    const handedOver = await vi.waitUntil(
      () => statSync(args, { throwIfNoEntry: false }) && readFileSync(args, 'utf8'),
      30_000,
    );
    expect(handedOver).not.toContain(hash.slice(5));
    expect(statSync(fileURLToPath(handedOver)).mode & 0o077).toBe(0);
    const page = await open(handedOver, origin);
    await shows(region(page, 'Verdict'), /^PROGRESS/);
    expect(page.url()).toBe(`${origin}/run?run=first`);

    const missing = await evalmesh(cwd, 'view', 'none', '--no-open');
    expect([missing.failed, missing.stderr]).toEqual([true, expect.stringContaining('no run none')]);
    view.kill('SIGINT');
    expect((await view).exitCode).toBe(0);
    expect(() => statSync(fileURLToPath(handedOver))).toThrow('ENOENT');
    await link(page, 'Registry').click();
    await shows(page.getByRole('alert'), 'The server does not answer');
  });
});
