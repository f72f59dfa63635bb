import { it } from 'vitest';
import { replicaWith, useBrowser } from '../console/pages.js';
import { tour } from '../console/tour.js';
import { provideFirefox } from '../console-browser.js';

const { signIn } = useBrowser(await provideFirefox());

it('works in Firefox, from a dispatch to its audit', async () => {
  await tour(await signIn(await replicaWith()));
}, 300_000);
