// Commands to suggest, written so that they work when pasted.
import { basename, delimiter, dirname, relative } from 'node:path';

/** How this program was called: installed, through npx, or as a script. */
function programWords(): string[] {
  const script = process.argv[1] ?? 'evalmesh';
  const { npm_command: npmCommand, PATH = '' } = process.env;
  const isInstalled = basename(script) === 'evalmesh';
  if (isInstalled && npmCommand === 'exec') return ['npx', 'evalmesh'];
  if (isInstalled && !npmCommand && PATH.split(delimiter).includes(dirname(script))) return ['evalmesh'];
  return ['node', shortPath(script)];
}

export function shortPath(path: string): string {
  const near = relative('.', path) || '.';
  return near.length < path.length ? near : path;
}

export function quote(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export function commandLine(...words: string[]): string {
  return [...programWords(), ...words].map(quote).join(' ');
}

/** The flags that send another command to the same orchestrator. */
export function targetFlags({ server, dataDir }: { server?: string; dataDir?: string }): string[] {
  return server ? ['--server', server] : dataDir ? ['--data-dir', dataDir] : [];
}
