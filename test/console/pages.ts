// What the console's browser tests share.
import { EventEmitter, once } from 'node:events';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { testReplica } from '../support/replica.js';
import { served, solver } from '../support/runs.js';

export async function replicaWith(executor = solver().executor, ...others) {
  const services = await Promise.all([executor, ...others].map(served));
  return testReplica({ services: services.map(({ url }) => url) });
}

/** One browser for the tests of a `describe`. */
export function useBrowser(launch: () => Promise<Browser>) {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launch();
  });
  afterAll(() => browser?.close());

  async function newContext(options = {}) {
    const context = await browser.newContext(options);
    onTestFinished(() => context.close());
    return context;
  }

  /** The test fails if the page throws, breaks its policy, or asks anything of another origin. */
  async function open(url, origin = new URL(url).origin, context = browser) {
    const page = await context.newPage();
    const faults = [];
    page.on('pageerror', ({ message }) => faults.push(message));
    page.on(
      'console',
      (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
    );
    page.on(
      'request',
      (request) =>
        request.url() === url || new URL(request.url()).origin === origin || faults.push(request.url()),
    );
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return page;
  }

  async function signIn({ url, apiKey }, path = '', context = browser) {
    const page = await open(`${url}/${path}`, undefined, context);
    await page.getByLabel('API key').fill(apiKey);
    await page.keyboard.press('Enter');
    await page.getByRole('button', { name: 'Sign out' }).waitFor();
    return page;
  }

  return { open, signIn, newContext };
}

export const region = (page, name) => page.getByRole('region', { name, exact: true });
export const link = (page, name) => page.getByRole('link', { name, exact: true });
export const row = (page, text) => page.getByRole('row').filter({ hasText: text });
export const shows = (locator, text) =>
  expect.poll(() => locator.innerText(), { timeout: 30_000 }).toMatch(text);

export const button = (page, name) => page.getByRole('button', { name });

export const editorOf = (page) => page.getByLabel('Contract, in YAML or JSON');
/** `fill` selects behind the editor's back, which hears of it only later. */
export async function typeOver(page, text) {
  await editorOf(page).press('ControlOrMeta+a');
  await page.keyboard.insertText(text);
}
export const pick = (page, label, files) =>
  page.getByLabel(label).setInputFiles(
    Object.entries(files).map(([name, text]) => ({
      name,
      mimeType: 'text/plain',
      buffer: Buffer.from(text),
    })),
  );

/** Answers the first ten samples, and the others as far as `openTo` lets it. */
export function gatedSolver() {
  const gate = new EventEmitter().setMaxListeners(0);
  let count = 10;
  const gated = solver({
    async execute({ input, config, signal }) {
      while (input >= count) await once(gate, 'open', { signal });
      return { output: input % 10 < config.skill ? 'yes' : 'no' };
    },
  });
  function openTo(samples: number) {
    count = samples;
    gate.emit('open');
  }
  return { ...gated, openTo };
}
