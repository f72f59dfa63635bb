// The local files that a source file brings in. It reads text and not syntax, so it may find too many, as in a comment.
import { closeSync, openSync, readdirSync, readFileSync, readSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, extname, join, resolve } from 'node:path';

export type Language = 'javascript' | 'python' | 'go' | 'shell' | 'other';

const JS_EXTENSIONS = ['.js', '.mjs', '.cjs', '.jsx', '.ts', '.mts', '.cts', '.tsx'];

const BY_EXTENSION: Record<string, Language> = {
  ...Object.fromEntries(JS_EXTENSIONS.map((extension) => [extension, 'javascript'])),
  ...Object.fromEntries(
    '.rb .php .pl .lua .jl .r .java .jar .dll .exs'.split(' ').map((end) => [end, 'other']),
  ),
  '.py': 'python',
  '.go': 'go',
  '.sh': 'shell',
  '.bash': 'shell',
};

const BY_FIRST_BYTES: [RegExp, Language][] = [
  [/^#!.*\b(node|tsx|bun|deno)\b/, 'javascript'],
  [/^#!.*\b(python|uv\b)/, 'python'],
  [/^#!.*sh\b/, 'shell'],
  [/^(#!|.ELF)/, 'other'],
];

export function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** `undefined` for a file that is no program. */
export function languageOf(file: string): Language | undefined {
  const known = BY_EXTENSION[extname(file).toLowerCase()];
  if (known) return known;
  const head = Buffer.alloc(128);
  try {
    const descriptor = openSync(file, 'r');
    readSync(descriptor, head);
    closeSync(descriptor);
  } catch {
    return undefined;
  }
  return BY_FIRST_BYTES.find(([pattern]) => pattern.test(head.toString('latin1')))?.[1];
}

/** A path and each directory above it. */
export function ancestry(path: string): string[] {
  return path === dirname(path) ? [path] : [path, ...ancestry(dirname(path))];
}

export function javascriptImports(file: string, text: string): string[] {
  const found = text.matchAll(/\b(?:from|import|require)\s*\(?\s*(['"`])([.#/][^'"`\n]*)\1/g);
  return [...found].flatMap(([, , specifier = '']) => {
    if (!specifier.startsWith('#')) return javascriptModule(resolve(dirname(file), specifier));
    try {
      return createRequire(file).resolve(specifier);
    } catch {
      return [];
    }
  });
}

export function javascriptModule(path: string): string[] {
  const candidates = [
    path,
    // TypeScript names a module by the file that it will become.
    path.replace(/\.([mc]?)js(x?)$/, '.$1ts$2'),
    ...[path, join(path, 'index')].flatMap((stem) => [...JS_EXTENSIONS, '.json'].map((end) => stem + end)),
  ];
  return candidates.filter(isFile).slice(0, 1);
}

const PYTHON_IMPORT = /(?:\bfrom[ \t]+(\.*)([\w.]*)[ \t]+)?\bimport[ \t]*(\([^)]*\)|[^\n;#]+)/g;

/** `roots` are where absolute imports start from. */
export function pythonImports(file: string, text: string, roots: string[]): string[] {
  const statements = text.replace(/#.*|\\\r?\n/g, '').matchAll(PYTHON_IMPORT);
  return [...statements].flatMap(([, dots, parent, names = '']) => {
    const from = dots ? [resolve(file, '../'.repeat(dots.length))] : [dirname(file), ...roots];
    return names
      .split(',')
      .flatMap((name) => pythonModule(`${parent ?? ''}.${/[\w.]+/.exec(name) ?? ''}`, from));
  });
}

/** The module, and the packages that importing it runs first. */
export function pythonModule(name: string, roots: string[]): string[] {
  const parts = name.split('.').filter(Boolean);
  return roots
    .flatMap((root) => parts.map((_, at) => join(root, ...parts.slice(0, at + 1))))
    .flatMap((stem) => [`${stem}.py`, join(stem, '__init__.py')])
    .filter(isFile);
}

/** Its module's `go.mod`, and the packages of that module that it names. */
export function goImports(file: string, text: string): string[] {
  const manifest = ancestry(dirname(file))
    .map((directory) => join(directory, 'go.mod'))
    .find(isFile);
  if (!manifest) return [];
  const prefix = `${/^module\s+"?([^\s"]+)/m.exec(readFileSync(manifest, 'utf8'))?.[1]}/`;
  const packages = [...text.matchAll(/"([\w./~-]+)"/g)]
    .map(([, path]) => `${path}/`)
    .filter((path) => path.startsWith(prefix));
  return [
    manifest,
    ...packages.flatMap((path) => goPackage(join(dirname(manifest), path.slice(prefix.length)))),
  ];
}

export function goPackage(directory: string): string[] {
  try {
    const names = readdirSync(directory).filter((name) => /(?<!_test)\.go$/.test(name));
    return names.sort().map((name) => join(directory, name));
  } catch {
    return [];
  }
}
