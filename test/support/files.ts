import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A directory of files that lasts for the test. An object is written as JSON. */
export function writeFiles(files: Record<string, string | Buffer | object> = {}): string {
  const directory = mkdtempSync(join(tmpdir(), 'evalmesh-test-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), isRaw ? content : JSON.stringify(content, null, 2));
  }
  return directory;
}

export function writeFile(name: string, content: string | Buffer | object): string {
  return join(writeFiles({ [name]: content }), name);
}
