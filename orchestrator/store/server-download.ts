import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { packageSources } from './server-package.js';
import { releaseSources, type Source } from './server-release.js';

/** The distribution's packages first, and then the makers' release. */
export async function findSources(env: NodeJS.ProcessEnv): Promise<Source[]> {
  return [...(await packageSources(env)), ...releaseSources(env)];
}

/** Keeps the first source's server for which `destinationOf` gives a path, and returns that path. */
export async function fetchServer(
  sources: Source[],
  cache: string,
  destinationOf: (file: string) => Promise<string | undefined>,
): Promise<string> {
  const failures: string[] = [];
  await mkdir(cache, { recursive: true });
  for (const { name, unpack } of sources) {
    const folder = await mkdtemp(join(cache, 'download-'));
    try {
      const file = await unpack(folder);
      const destination = await destinationOf(file);
      if (!destination) throw new Error('its server is too old or does not run here');
      // Atomic, so that two installs at once both succeed and nobody runs half a file.
      await rename(file, destination);
      return destination;
    } catch (error) {
      failures.push(`${name}: ${(error as Error).message.trim().split('\n').at(-1)}`);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }
  throw new Error(failures.join('; '));
}
