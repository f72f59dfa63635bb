import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { provideBrowser } from '../console-browser.js';
import { CLI, evalmeshRun, inSeconds, scratch, table, timed, whole, withEcho, workload } from './harness.js';

const CALLS = 100_000;

/** From each action until Chromium shows its result. The server and the browser's cache start cold. */
export async function browsing() {
  const row = table(`The console, on a run of ${whole(CALLS)} calls`, 'Step', 'Time');
  const [cwd, dataDir] = [await workload(CALLS), scratch()];
  await withEcho('sdk', 0, (url) => evalmeshRun(cwd, ['--service', url, '--run-id', 'big'], { dataDir }));

  row('`evalmesh samples`', inSeconds(await timed([CLI, 'samples', 'big', '--data-dir', dataDir])));

  const browser = await (await provideBrowser())();
  const view = spawn(process.execPath, [CLI, 'view', 'big', '--no-open', '--data-dir', dataDir]);
  try {
    const [link] = await once(createInterface(view.stdout), 'line');
    const page = await browser.newPage();
    const step = async (name, act, selector) => {
      const start = performance.now();
      await act();
      // Playwright's own waiting backs off by up to half a second.
      await page.waitForFunction((wanted) => document.querySelector(wanted), selector);
      row(name, inSeconds({ seconds: (performance.now() - start) / 1000 }));
    };
    const click = (selector) => () => page.$eval(selector, (element) => element.click());
    const sample = (id) => `a[href$="sample=${id}"]`;

    await step('open the run', () => page.goto(link, { waitUntil: 'commit' }), '[aria-label=Verdict]');
    await step('list its samples at once, for the first time', click('.tabs a[href^=samples]'), sample('s0'));
    await step('show their inputs and outputs, for the first time', () => {}, '.preview');
    await step('turn the page', click('.pager button:last-child'), sample('s50'));
    await step(
      'search the ids, inputs and outputs',
      () => page.fill('[type=search]', 's49999'),
      sample('s49999'),
    );
    await step('open a sample', click(sample('s49999')), '[aria-label=Input]');
  } finally {
    view.kill();
    await Promise.all([once(view, 'close'), browser.close()]);
  }
}
