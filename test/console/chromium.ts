import { provideBrowser } from '../console-browser.js';

/** Undefined where there is none, so that the tests skip. */
export const launchChromium = await provideBrowser().catch((error) => {
  if (process.env.CI) throw error;
  process.stderr.write(`\nTHE CONSOLE'S BROWSER TESTS ARE SKIPPED, since ${error.message}.\n\n`);
});
