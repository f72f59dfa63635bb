// Where a run's gold answers are, so that its services neither read them nor are sent them in a workspace.
import { closeSync, existsSync, openSync, readFileSync, readSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { Contract } from '../../../schemas/contract.js';
import { onPath } from './text-file.js';

/** Real paths: the contract, its dataset, the repositories that hold copies of them, and `others`. */
export async function findGold(contractFile: string, { dataset }: Contract, others: string[]) {
  const written =
    dataset.file === undefined ? [] : await filesOf(resolve(dirname(contractFile), dataset.file));
  const files = [contractFile, ...written].map(realPath);
  const repositories = [...new Set(files.flatMap(ancestry))].flatMap(repositoryAt);
  return [...new Set([...files, ...repositories, ...others].map(realPath))];
}

/** Whether a path in `workspace` is in `gold`, or is what evalmesh keeps of any run's answers. */
export function createGoldTest(gold: readonly string[], workspace: string): (path: string) => boolean {
  // A workspace may lie in the dataset's folder, whose own files are listed too.
  const around = ancestry(realPath(workspace));
  const hidden = new Set(gold.filter((path) => !around.includes(path)));
  return (path) => {
    const real = realPath(path);
    if (ancestry(real).some((above) => hidden.has(above))) return true;
    if (statSync(real).isFile()) return onPath(real, isExport);
    return isDataDirectory(real) || (STORED.includes(basename(real)) && isDataDirectory(dirname(real)));
  };
}

const STORED = ['keys', 'nats'];

/** Or a backup of one. */
function isDataDirectory(path: string): boolean {
  const has = (name: string) => existsSync(join(path, name));
  if (!has('keys')) return false;
  if (has('nats/jetstream')) return true;
  return (
    has('manifest.json') && readFileSync(join(path, 'manifest.json'), 'utf8').includes('"evalmesh.backup/')
  );
}

/** How an archive with gold begins, the rows of a JSONL or CSV export, a file to label, and a JUnit or HTML export. */
const EXPORTS = [
  /^\{"gold":true,.*"schemaVersion":"evalmesh\.archive\//,
  /^\{"sampleId":.*,"variantId":.*,"trialIndex":\d+,"counted":/,
  /^(\{"itemId": ?"i[\da-f]{16}"|\uFEFF?"?itemId"?[,;\t]"?criterion)/,
  /^\uFEFF?"sampleId","variantId","trialIndex","counted"/,
  /^<\?xml .*\n<testsuites .*\n<testsuite .*\n<testcase classname=".*" name="verdict"/,
  /^<!doctype html>\n.*<title>.* · evalmesh<\/title>/,
];

/** Anyone's notes may begin as a Markdown export does, so its last line must agree. */
const MARKDOWN = { start: /^## [A-Z_ ]+: /, end: /\n\nRun \S+: .*\d samples? .*\.\s*$/ };

function isExport(file: string): boolean {
  const head = Buffer.alloc(1024);
  const descriptor = openSync(file, 'r');
  try {
    readSync(descriptor, head);
  } finally {
    closeSync(descriptor);
  }
  const text = head.toString();
  if (MARKDOWN.start.test(text)) return MARKDOWN.end.test(readFileSync(file, 'utf8'));
  return EXPORTS.some((start) => start.test(text));
}

async function filesOf(dataset: string): Promise<string[]> {
  if (!statSync(dataset, { throwIfNoEntry: false })?.isDirectory()) return [dataset];
  const { findSetFiles } = await import('./sample-set.js');
  return [dataset, ...findSetFiles(dataset)];
}

/** In a linked worktree, `.git` is a file that leads to the history. */
function repositoryAt(directory: string): string[] {
  const git = join(directory, '.git');
  if (!existsSync(git)) return [];
  const link = statSync(git).isFile() && /^gitdir: (.+)/.exec(readFileSync(git, 'utf8'))?.[1];
  return link ? [git, resolve(directory, link).replace(/[\\/]worktrees[\\/][^\\/]+$/, '')] : [git];
}

const ancestry = (path: string): string[] =>
  path === dirname(path) ? [path] : [path, ...ancestry(dirname(path))];

/** The data directory may not be there yet. */
function realPath(written: string): string {
  const path = resolve(written);
  return existsSync(path) ? realpathSync(path) : join(realPath(dirname(path)), basename(path));
}
