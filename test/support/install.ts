import { execa } from 'execa';
import { writeFiles } from './files.js';

/** A project outside the checkout, with the tarball of `npm pack` and these packages installed as a user would. */
export async function installedProject(files = {}, packages: string[] = []): Promise<string> {
  const cwd = writeFiles({ 'package.json': {}, ...files });
  const { stdout } = await execa('npm', ['pack', '--silent', '--pack-destination', cwd]);
  await execa('npm', ['install', '--no-audit', `./${stdout.split('\n').at(-1)}`, ...packages], { cwd });
  return cwd;
}
