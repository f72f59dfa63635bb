import { describe, expect, it } from 'vitest';
import { contractFor, labelledReplica } from '../support/labels.js';
import { launchChromium } from './chromium.js';
import { button, link, region, shows, useBrowser } from './pages.js';

describe.skipIf(!launchChromium)('labelling', () => {
  const { signIn, newContext } = useBrowser(launchChromium);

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

  it('shares a five-point queue between two people, one of them on a phone', async () => {
    const replica = await labelledReplica();
    const rubrics = [{ metricId: 'correct', prompt: 'How helpful is it?', rubric: 'Five is best.' }];
    const contract = contractFor({
      dataset: {
        samples: [0, 1].map((input) => ({ sampleId: `s${input}`, input, expected: 'yes\n'.repeat(99) })),
      },
      evaluators: [{ ...contractFor().evaluators[0], rubrics }],
      labels: { metricId: 'correct', count: 2 },
    });
    await replica.run(contract, { runId: 'drawn' });
    const ready = (page) => page.locator('[aria-disabled="false"]').first().waitFor();
    const shown = (page) => page.locator('.columns').allInnerTexts();
    async function join(options) {
      const apiKey = await replica.keyFor(['labeller']);
      const page = await signIn({ ...replica, apiKey }, 'labels?run=drawn', await newContext(options));
      await ready(page);
      return page;
    }
    const phone = await join({ viewport: { width: 390, height: 600 }, colorScheme: 'dark' });
    const desk = await join({});
    const skipped = await shown(phone);
    expect(await shown(desk)).not.toEqual(skipped);

    await region(phone, 'Output').scrollIntoViewIfNeeded();
    expect((await button(phone, 'Skip').boundingBox()).y).toSatisfy((y) => y > 0 && y < 600);
    await button(phone, 'Skip').click();
    await expect.poll(() => shown(phone), { timeout: 30_000 }).not.toEqual(skipped);

    const sent = [];
    desk.on('request', (request) => request.url().endsWith('AddLabels') && sent.push(request));
    await desk.evaluate(() => [...'51'].map((key) => dispatchEvent(new KeyboardEvent('keydown', { key }))));
    await shows(desk.locator('main'), '1 of 4 labelled');
    expect([sent.length, await shown(desk)]).toEqual([1, skipped]);
  });
});
