import { chromium } from 'playwright-core';
import which from 'which';

const NAMES = [
  'chromium',
  'chromium-browser',
  'google-chrome',
  '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
];
/** So that the browser contacts nothing but the server under test. */
const FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

export const NO_BROWSER = 'no Chromium was found: install it, or set EVALMESH_BROWSER to its path';

export function findBrowser() {
  const { EVALMESH_BROWSER: chosen } = process.env;
  return chosen || NAMES.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
}

export function launchBrowser() {
  const executablePath = findBrowser();
  if (!executablePath) throw new Error(NO_BROWSER);
  return chromium.launch({ executablePath, args: FLAGS });
}
