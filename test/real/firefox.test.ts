// Playwright drives only its own build of Firefox, so this one goes through Puppeteer.
import { join } from 'node:path';
import puppeteer from 'puppeteer-core';
import { expect, it, onTestFinished } from 'vitest';
import { replicaWith } from '../console/pages.js';
import { writeProject } from '../console/tour.js';
import { provideFirefox } from '../console-browser.js';

const program = await provideFirefox();
const PATIENCE = { timeout: 90_000 };

it('works in Firefox, from a dispatch to its audit', async () => {
  const { url, apiKey } = await replicaWith();
  const folder = writeProject();
  const browser = await puppeteer.launch({
    ...program,
    ...PATIENCE,
    browser: 'firefox',
    // So that it contacts nothing but the server under test.
    extraPrefsFirefox: { 'network.dns.disabled': true },
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE.timeout);
  await page.setViewport({ width: 1280, height: 900 });
  const faults = [];
  page.on('pageerror', ({ message }) => faults.push(message));
  await page.evaluateOnNewDocument(() =>
    addEventListener('securitypolicyviolation', ({ violatedDirective }) => {
      throw new Error(`the page broke its ${violatedDirective}`);
    }),
  );
  const press = (text) => page.locator(`::-p-xpath((//a|//button)[normalize-space()="${text}"])`).click();
  const shows = (selector, text) =>
    // biome-ignore lint/performance/useDomNodeTextContent: only text that is shown counts
    expect.poll(() => page.$eval(selector, (element) => element.innerText), PATIENCE).toMatch(text);
  const choose = async (selector, name) =>
    (await page.waitForSelector(selector)).uploadFile(join(folder, name));

  await page.goto(url);
  await page.locator('[name=key]').fill(apiKey);
  await press('Sign in');
  await shows('main', 'No runs yet');
  await press('New run');
  await choose('input[accept]', 'contract.yaml');
  await shows('>>> .cm-content', 'contractId: release');
  await page.click('>>> .cm-line');
  await page.keyboard.press('End');
  await page.keyboard.type(' # typed');
  await press('Seal the plan');
  await shows('>>> .cm-lintRange-error', 'dataset');
  await choose('input[multiple]', 'rows.jsonl');
  await shows('.attached', 'KiB');
  await press('Seal the plan');
  await press('Dispatch 60 calls');
  await shows('[aria-label=Verdict]', /PROGRESS\s+new is better than old on correct: \+50.0 points/);
  expect(await page.$eval('main svg', (chart) => chart.getBoundingClientRect().width)).toBeGreaterThan(100);

  await page.evaluate(() => history.back());
  await shows('[aria-label=Dispatched]', 'progress');
  await page.reload();
  await shows('>>> .cm-content', 'evalmesh.contract/v1 # typed');
  await press('Open the run');
  await press('Samples');
  await press('s4');
  await shows('[aria-label=new]', 'yes');
  await page.click('main a[href^=audit]');
  await shows('[aria-label=Verification]', /^VERIFIED/);
  await shows('[aria-label="Who read its gold"]', 'sample s4');
  await press('History');
  await page.waitForSelector('[aria-label=Trend] svg');
  await press('Registry');
  await shows('main', 'healthy');
  await press('Sign out');
  await shows('h1', 'Sign in to evalmesh');
  expect(faults).toEqual([]);
}, 600_000);
