// Compiling our schemas would be a third of a short run's time, so the build does it.
import { readFileSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Ajv } from 'ajv';
import standaloneCode from 'ajv/dist/standalone/index.js';
import { build, transformSync } from 'esbuild';

/** Loads every source file that makes a validator, and so learns their schemas. */
async function findSchemas(sources) {
  const makers = sources.filter((path) => readFileSync(path, 'utf8').includes('createValidator'));
  const contents = makers.map((path) => `export * from ${JSON.stringify(resolve(path))};`).join('\n');
  const outfile = resolve('dist/schemas.js');
  await build({
    stdin: { contents, resolveDir: '.' },
    outfile,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    logLevel: 'error',
  });
  try {
    return await import(pathToFileURL(outfile).href);
  } finally {
    rmSync(outfile);
  }
}

/** An esbuild plugin that fills `schemas/precompiled.ts`. */
export async function precompileValidators(sources) {
  const { AJV_OPTIONS, schemasInUse, keyOfSchema } = await findSchemas(sources);
  const ajv = new Ajv({ ...AJV_OPTIONS, messages: false, code: { source: true } });
  const byKey = new Map(schemasInUse.map((schema) => [keyOfSchema(schema), schema]));
  // Under `if`, ajv writes no code that describes an error.
  const sourceOf = (schema) => standaloneCode(ajv, ajv.compile({ if: schema, else: false }));
  const codeOf = (schema) => transformSync(sourceOf(schema), { minify: true, format: 'cjs' }).code;
  const checks = [...byKey].map(([key, schema]) => [key, codeOf(schema)]);
  const helpers = new Set(checks.flatMap(([, code]) => code.match(/"ajv\/dist\/runtime\/\w+"/g) ?? []));
  // The code stays text, so that only the checks in use are ever parsed.
  const contents = `
    const helpers = { ${[...helpers].map((name) => `${name}: () => require(${name})`)} };
    const load = (code) => () => {
      const module = {};
      new Function('module', 'require', code)(module, (name) => helpers[name]());
      return module.exports;
    };
    export const precompiled = { ${checks.map(([key, code]) => `'${key}': load(${JSON.stringify(code)})`)} };`;
  return {
    name: 'precompiled-validators',
    setup: ({ onLoad }) => onLoad({ filter: /schemas.precompiled\.ts$/ }, () => ({ contents })),
  };
}
