// A directory as an artifact, such as a skill with its references and scripts.
import { isUtf8 } from 'node:buffer';
import { readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, relative, sep } from 'node:path';
import { type Artifact, type ArtifactFile, ENTRY_FILE } from '../../../schemas/controls.js';
import { secretsAmong } from '../../../schemas/secret-variables.js';
import { createGoldTest } from './gold.js';
import { refuseAt } from './place.js';
import { MIB, onPath } from './text-file.js';
import { listEntries } from './workspace.js';

/** The files are in the plan, and travel with every call. */
const MAX_BYTES = 8 * MIB;

/** Dot-files hold logins, history and other sample sets. A cache would make calls new for no reason. */
const PRIVATE_NAME = /^(\..*|__pycache__|(auth|credentials|secrets?)\.(json|ya?ml|toml)|.*\.(env|p12|pfx))$/i;
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----(\s|\\n)+[\w+/]{40}/;
const SAMPLE_SET = /schemaVersion["']?\s*:\s*["']?omk\.eval-sample-set\//;

/** The artifact with the directory's files in place of its locator, and the paths that it left out. */
export function readArtifactDirectory({ locator: _, ...artifact }: Artifact, root: string, gold: string[]) {
  const isGold = createGoldTest(gold, root);
  // By where a link leads, as well as by its own name.
  const isPrivate = (file: string) =>
    [relative(root, file), relative(realpathSync(root), realpathSync(file))].some((path) =>
      path.split(sep).some((name) => PRIVATE_NAME.test(name)),
    );
  const { entries, leftOut } = listEntries(root, (file) => isPrivate(file) || isGold(file));
  if (entries.reduce((bytes, { size }) => bytes + size, 0) > MAX_BYTES)
    refuseAt({ file: root }, `holds over ${MAX_BYTES / MIB} MiB; move data to a workspace`, 'too-large');

  const holdsSecret = createContentTest(gold);
  const files: ArtifactFile[] = [];
  let content: string | undefined;
  for (const { file, path, type, mode } of entries) {
    if (type === 'Directory') continue;
    const bytes = onPath(file, (name) => readFileSync(name));
    const isText = isUtf8(bytes) && !bytes.includes(0);
    if (holdsSecret(bytes, path)) leftOut.push(file);
    else if (path !== ENTRY_FILE)
      files.push({
        path,
        ...(isText ? { content: bytes.toString() } : { content: bytes.toString('base64'), base64: true }),
        ...(mode & 0o100 ? { executable: true } : {}),
      });
    else content = isText ? bytes.toString() : refuseAt({ file }, 'is not UTF-8 text; save it as that');
  }

  const entry = leftOut.find((file) => relative(root, file) === ENTRY_FILE);
  if (entry) refuseAt({ file: entry }, 'holds gold answers or a secret; take them out');
  if (content === undefined && artifact.kind === 'skill')
    refuseAt({ file: root }, `has no ${ENTRY_FILE}, where a skill starts; add one`);
  if (content === undefined && files.length === 0) refuseAt({ file: root }, 'has no file to send; add one');
  return { artifact: { ...artifact, content: content ?? '', files }, leftOut };
}

/** Two versions of a skill often hold the same samples, of which the run names only one copy, and the other may be older. */
function createContentTest(gold: string[]): (bytes: Buffer, path: string) => boolean {
  const sizes = gold
    .map((path) => statSync(path, { throwIfNoEntry: false }))
    .map((is) => is?.isFile() && is.size);
  const secrets = secretsAmong(process.env);
  const isCopy = (bytes: Buffer, path: string, file: string, size?: number | false) =>
    (size === bytes.length && bytes.equals(readFileSync(file))) ||
    (Boolean(size) && basename(path).startsWith(basename(file)) && shareLine(bytes, readFileSync(file)));
  return (bytes, path) =>
    gold.some((file, at) => isCopy(bytes, path, file, sizes[at])) ||
    secrets.some((secret) => bytes.includes(secret)) ||
    PRIVATE_KEY.test(bytes.toString()) ||
    (/\.(json|ya?ml)$/i.test(path) && SAMPLE_SET.test(bytes.toString()));
}

/** A short line, such as a lone bracket, is in many files. */
function shareLine(bytes: Buffer, gold: Buffer): boolean {
  const linesOf = (text: Buffer) => text.toString('utf8', 0, MAX_BYTES).match(/\S.{14,}\S/g) ?? [];
  const known = new Set(linesOf(gold));
  return linesOf(bytes).some((line) => known.has(line));
}
