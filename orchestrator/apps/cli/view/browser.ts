import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { note } from '../terminal.js';

const OPENERS: Record<string, string> = { darwin: 'open', win32: 'explorer' };

export function openInBrowser(url: string): void {
  const program = process.env.BROWSER || (OPENERS[process.platform] ?? 'xdg-open');
  spawn(program, [url], { stdio: 'ignore', detached: true })
    .on('error', () => note(`Could not start ${program}; open the link yourself.`))
    .unref();
}

/**
 * Other users can read a program's arguments, so the browser is given a private page that leads to the link.
 */
export function openPrivately(link: string): void {
  const directory = mkdtempSync(join(tmpdir(), 'evalmesh-view-'));
  process.once('exit', () => rmSync(directory, { recursive: true, force: true }));
  const page = join(directory, 'open.html');
  writeFileSync(page, `<!doctype html><meta http-equiv="refresh" content="0; url=${link}">\n`, {
    mode: 0o600,
  });
  openInBrowser(pathToFileURL(page).href);
}
