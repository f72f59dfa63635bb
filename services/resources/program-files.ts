// The files that decide what a command line does, for its fingerprint.
import { readdirSync, readFileSync, realpathSync } from 'node:fs';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { resolvePointer, tryParseJson } from '../../schemas/json.js';
import {
  ancestry,
  goImports,
  goPackage,
  isFile,
  javascriptImports,
  javascriptModule,
  languageOf,
  pythonImports,
  pythonModule,
} from './imports.js';

export interface CommandLine {
  /** The program, and then its arguments. */
  words: string[];
  /** Where it starts. */
  directory: string;
  environment?: Record<string, string | undefined>;
  /** Absolute. They take the place of the files in `words` that are no programs. */
  identityFiles?: string[];
  /** The real paths of the contract, its dataset and the data directory, which are never part of a program. */
  gold?: string[];
}

/** Nothing says whether a program reads a file or writes it, but the file's name or its flag usually does. */
const WRITTEN_NAME = /(^|[-_.])(logs?|cache|out|pid|db|sqlite3?|tmp)(\.\w+)?$/i;
const WRITTEN_FLAG = /-(o|log|cache|out|output|pid|db|state|trace)([-_]?(file|path))?$/i;
const INSTALLED = /\/(node_modules|(site|dist)-packages)\//;

/** Tools that build the whole directory, and the files that they read. */
const BUILD_TOOLS: [RegExp, RegExp][] = [
  [/^cargo$/, /\.rs$|^Cargo\.toml$/],
  [/^dotnet$/, /\.[cf]s(proj)?$/],
  [/^(mvn|gradle)w?$/, /\.(java|kts?|scala|gradle)$|^pom\.xml$/],
];
const NOT_SOURCES = /^(\..*|node_modules|target|build|obj)$/;

/** The files that the words name, and then what those import. Their order does not depend on where they are. */
export function findProgramFiles(command: CommandLine): string[] {
  const { words, directory, environment, identityFiles, gold = [] } = command;
  const pythonRoots = ['', 'src', ...(environment?.PYTHONPATH?.split(delimiter) ?? [])].map((root) =>
    resolve(directory, root),
  );
  const isGold = (file: string) =>
    !languageOf(file) && ancestry(realpathSync(file)).some((path) => gold.includes(path));
  const isInput = (file: string, flag = '') =>
    languageOf(file) !== undefined || !(WRITTEN_NAME.test(basename(file)) || WRITTEN_FLAG.test(flag));

  const scripts = new Set<string>();
  function packageScript(name: string): string[] {
    const manifest = join(directory, 'package.json');
    if (!isFile(manifest) || scripts.has(name)) return [];
    scripts.add(name);
    const script = resolvePointer(tryParseJson(readFileSync(manifest, 'utf8')), `/scripts/${name}`);
    return typeof script === 'string' ? [manifest, ...programsIn(splitWords(script), directory)] : [];
  }

  function programsIn(line: string[], from: string): string[] {
    const uses = (tool: RegExp) => line.some((word) => tool.test(basename(word)));
    const isNode = uses(/^(node|nodemon|tsx|ts-node|bun)$/);
    const isGo = uses(/^go$/);
    const isNpm = uses(/^(p?npm|yarn|bun)$/);
    const named = line.flatMap((word, at) => {
      const path = resolve(from, word);
      if (isFile(path)) return languageOf(path) ? [path] : [];
      const isModule = line[at - 1] === '-m' || /^[\w.]+:[\w.]+(\(\))?$/.test(word);
      if (isModule) return pythonModule(`${word.split(':')[0]}.__main__`, pythonRoots);
      const isOperand = at > 0 && !line[at - 1]?.startsWith('-');
      return [
        ...(isNpm ? packageScript(word) : []),
        ...(isGo && line.slice(0, at).includes('run') && word.startsWith('.') ? goPackage(path) : []),
        ...(isNode && isOperand && word ? javascriptModule(mainOf(path)).filter(languageOf) : []),
      ];
    });
    return [
      ...named,
      ...BUILD_TOOLS.flatMap(([tool, names]) => (uses(tool) ? sourcesUnder(from, names) : [])),
    ];
  }

  function importsOf(path: string): string[] {
    const file = realpathSync(path);
    const language = languageOf(file);
    if (!language || language === 'other' || INSTALLED.test(file)) return [];
    const text = readFileSync(file, 'utf8');
    if (language === 'javascript') return javascriptImports(file, text);
    if (language === 'go') return goImports(file, text);
    if (language === 'shell')
      return [directory, dirname(file)].flatMap((from) => programsIn(splitWords(text), from));
    // The first script's directory is on Python's path for every module after it.
    if (!pythonRoots.includes(dirname(file)) && named.includes(path)) pythonRoots.push(dirname(file));
    return pythonImports(file, text, pythonRoots);
  }

  const line = words.flatMap((word) => /^(-[\w-]+)=(.+)$/.exec(word)?.slice(1) ?? word);
  const inputs = line.flatMap((word, at) => {
    const [path, before] = [resolve(directory, word), line[at - 1]];
    return at > 0 && isFile(path) && isInput(path, before?.startsWith('-') ? before : '') ? path : [];
  });
  const inline = line.flatMap((word, at) => (/^-l?c$/.test(line[at - 1] ?? '') ? splitWords(word) : word));
  const named = [...(identityFiles ?? inputs), ...programsIn(inline, directory)];

  const files = new Set(named.filter((file) => !isGold(file)));
  for (const file of files)
    for (const imported of importsOf(file))
      if (!INSTALLED.test(imported) && isInput(imported) && !isGold(imported)) files.add(imported);
  return [...files];
}

/** Roughly as a shell would. `"$DIR"/run.py` gives `run.py`. */
function splitWords(text: string): string[] {
  const withoutDirectories = text.replace(/^#!.*|(\$\{?\w+\}?|\))"?\//g, ' ');
  return withoutDirectories.split(/[\s"'`;|&()=]+/).filter((word) => word && !word.startsWith('/'));
}

/** What `node DIRECTORY` runs. */
function mainOf(path: string): string {
  const manifest = join(path, 'package.json');
  const main = isFile(manifest) && resolvePointer(tryParseJson(readFileSync(manifest, 'utf8')), '/main');
  return typeof main === 'string' ? resolve(path, main) : path;
}

function sourcesUnder(directory: string, names: RegExp): string[] {
  return readdirSync(directory, { withFileTypes: true })
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((entry) => {
      const path = join(directory, entry.name);
      if (entry.isDirectory()) return NOT_SOURCES.test(entry.name) ? [] : sourcesUnder(path, names);
      return entry.isFile() && names.test(entry.name) ? path : [];
    });
}
