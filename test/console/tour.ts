import { join } from 'node:path';
import { stringify } from 'yaml';
import { writeFiles } from '../support/files.js';
import { contractOf } from '../support/runs.js';
import { button, editorOf, link, region, shows } from './pages.js';

/** A folder with contract.yaml and the rows.jsonl that it names. It needs `solver`. */
export function writeProject(): string {
  const rows = Array.from({ length: 30 }, (_, input) =>
    JSON.stringify({ id: `s${input}`, input, expected: 'yes' }),
  );
  return writeFiles({
    'contract.yaml': stringify(contractOf(0, { dataset: 'rows.jsonl' })),
    'rows.jsonl': rows.join('\n'),
  });
}

/** From the list of runs, through a dispatch and the other pages, to signing out. */
export async function tour(page) {
  const folder = writeProject();
  await link(page, 'New run').click();
  await page.getByLabel('Open a contract').setInputFiles(join(folder, 'contract.yaml'));
  await editorOf(page).press('Control+End');
  await page.keyboard.type('# typed');
  await button(page, 'Seal the plan').click();
  await shows(page.locator('.cm-lintRange-error').first(), 'dataset');
  await page.getByLabel('Attach files').setInputFiles(join(folder, 'rows.jsonl'));
  await page.getByLabel('Path of rows.jsonl').waitFor();
  await button(page, 'Seal the plan').click();
  await button(page, 'Dispatch 60 calls').click();
  await shows(region(page, 'Verdict'), /PROGRESS\s+new is better than old on correct: \+50.0 points/);
  await page.goBack();
  await shows(editorOf(page), '# typed');
  await link(page, 'Open the run').click();

  await link(page.getByLabel('This run'), 'Samples').click();
  await link(page, 's4').click();
  await shows(region(page, 'new'), 'yes');
  await page.reload();
  await link(page.getByLabel('This run'), 'Audit').click();
  await shows(region(page, 'Verification'), /^VERIFIED/);
  await shows(region(page, 'Who read its gold'), 'sample s4');
  await link(page.getByLabel('Sections'), 'History').click();
  await region(page, 'Trend').getByRole('img').first().waitFor();
  await link(page, 'Registry').click();
  await shows(region(page, 'executor:solver@1'), 'healthy');
  await link(page, 'evalmesh').click();
  await shows(page.locator('tbody'), 'progress');
  await button(page, 'Sign out').click();
  await page.getByLabel('API key').waitFor();
}
