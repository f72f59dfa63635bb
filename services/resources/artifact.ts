// Puts a directory artifact on disk for one trial.
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Artifact, ENTRY_FILE } from '../../schemas/controls.js';
import { createValidator } from '../../schemas/validate.js';

const artifacts = createValidator(Artifact);

/** Returns the number of bytes. The schema allows no path that leads out of the directory. */
export async function writeArtifact(artifact: Artifact, directory: string): Promise<number> {
  const { content: entry, files = [] } = artifacts.parse(artifact, ['artifact']);
  let size = 0;
  await mkdir(directory);
  for (const file of entry ? [{ path: ENTRY_FILE, content: entry }, ...files] : files) {
    const path = join(directory, file.path);
    const bytes = Buffer.from(file.content, file.base64 ? 'base64' : 'utf8');
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, bytes, { mode: file.executable ? 0o500 : 0o400 });
    size += bytes.length;
  }
  return size;
}

/** What to tell an agent: the artifact's text, and where under `parent` it finds any files. */
export async function instructionsOf(artifact: Artifact | undefined, parent: string): Promise<string> {
  if (!artifact?.files) return artifact?.content ?? '';
  const directory = join(parent, 'artifact');
  await writeArtifact(artifact, directory);
  const pointer = `The files that go with these instructions are in ${directory}. Their paths start there.`;
  return [artifact.content, pointer].filter(Boolean).join('\n\n');
}
