// An artifact that is a directory.
import type { Variant } from '../../../schemas/contract.js';
import { type Artifact, ENTRY_FILE, TAKES_FILES } from '../../../schemas/controls.js';
import { type Path, refuse } from '../../../schemas/errors.js';
import { type Descriptor, serviceKey } from '../../../schemas/service.js';
import { refuseCapability } from './checks.js';

/**
 * An executor that reads only `content` gets the files there, since it would otherwise measure two
 * directories with one SKILL.md as the same thing. `path` is the variant's.
 */
export function sealFiles(
  artifact: Artifact,
  { template }: Variant,
  executor: Descriptor,
  path: Path,
): Artifact {
  const { files, ...rest } = artifact;
  if (!files) return artifact;
  const at = [...path, 'artifact'];
  if (artifact.kind === 'baseline') refuse([...at, 'files'], 'a baseline has none; remove them');
  if (template)
    refuse(at, 'is a directory, which cannot be a template; write artifact: { locator: DIRECTORY }');

  const names = new Set([ENTRY_FILE]);
  const folders = new Set(files.flatMap(({ path }) => foldersAbove(path)));
  for (const [index, file] of files.entries()) {
    if (names.has(file.path) || folders.has(file.path))
      refuse([...at, 'files', index, 'path'], `"${file.path}" is taken; give each file a path of its own`);
    names.add(file.path);
  }
  if (executor.capabilities?.additions?.includes(TAKES_FILES)) return artifact;

  const binary = files.find(({ base64 }) => base64);
  if (binary)
    refuseCapability(
      at,
      `holds ${binary.path}, which is not text, and ${serviceKey(executor)} takes a directory only as text; remove the file, or use an agent or a script`,
    );
  const quoted = files.map(({ path, content }) => `<file path=${JSON.stringify(path)}>\n${content}\n</file>`);
  return { ...rest, content: [artifact.content, ...quoted].filter(Boolean).join('\n\n') };
}

const foldersAbove = (path: string) => Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index));
