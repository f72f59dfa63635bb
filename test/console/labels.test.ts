import { describe, expect, it } from 'vitest';
import { contractFor, labelledReplica } from '../support/labels.js';
import { launchChromium } from './chromium.js';
import { button, link, region, shows, useBrowser } from './pages.js';

describe.skipIf(!launchChromium)('labelling', () => {
  const { signIn } = useBrowser(launchChromium);

  it('labels a queue by keyboard, loses nothing on a reload, and reaches the corrected verdict', async () => {
    const replica = await labelledReplica();
    const contract = contractFor({ labels: { metricId: 'correct', count: 20 } });
    contract.variants[1].executor.config.skill = 0;
    await replica.run(contract, { runId: 'drawn' });

    const page = await signIn({ ...replica, apiKey: await replica.keyFor(['labeller']) });
    await link(page, 'drawn').click();
    const shown = () => page.locator('.columns').allInnerTexts();
    async function press(key, labelled) {
      await page.keyboard.press(key);
      await shows(page.locator('main'), `${labelled} of 40 labelled`);
      await page.locator('[aria-disabled="false"]').first().waitFor();
    }
    for (let count = 1; count <= 40; count++) {
      const isRight = (await region(page, 'Output').innerText()).endsWith('yes');
      const before = await shown();
      if (count === 3) {
        await press(isRight ? 'n' : 'y', count);
        await press('u', count - 1);
      }
      if (count === 20) {
        await page.reload();
        await shows(page.locator('main'), '19 of 40 labelled');
      }
      expect(await shown()).toEqual(before);
      expect(await page.locator('body').innerText()).not.toMatch(/wordy|brief/);
      await press(isRight ? 'y' : 'n', count);
    }
    await shows(page.locator('main'), 'Every item has a label');
    expect(await button(page, 'Decide').count()).toBe(0);

    const lead = await signIn(replica, 'run?run=drawn');
    await shows(region(lead, 'Verdict'), 'waits for people');
    await link(lead, 'Label').click();
    await button(lead, 'Decide with these labels').click();
    await shows(region(lead, 'Verdict'), /^REGRESSION.*scored brief the same as people did/s);
    await shows(region(lead, 'The judge against people'), 'wordy vs brief');
  });
});
