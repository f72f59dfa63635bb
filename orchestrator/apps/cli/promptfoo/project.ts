// The files of an imported project.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { stringify } from 'yaml';
import { InputError } from '../../../../schemas/errors.js';
import { PROMPTFOO_EVALUATOR } from '../../../../schemas/promptfoo.js';
import type { Translation } from './translate.js';

const yaml = (value: object) => stringify(value, { lineWidth: 0, aliasDuplicateObjects: false });

export function filesOf(translation: Translation): Record<string, string> {
  const { samples, scripts } = translation;
  return {
    'contract.yaml': contractOf(translation),
    'services.yaml': servicesOf(translation),
    'samples.jsonl': samples.map((sample) => `${JSON.stringify(sample)}\n`).join(''),
    'evaluator.mjs': evaluatorOf(translation),
    ...scripts.files(),
  };
}

function contractOf({ name, variants, settings, losses }: Translation): string {
  return yaml({
    contractId: name,
    dataset: 'samples.jsonl',
    variants: variants.list,
    evaluators: [
      {
        evaluatorKind: 'custom',
        evaluatorId: 'promptfoo',
        implementation: { registryId: PROMPTFOO_EVALUATOR },
      },
    ],
    ...settings,
    ...(losses.length > 0 && {
      annotations: { droppedFromPromptfoo: new InputError(losses).message.split('\n') },
    }),
  });
}

function servicesOf({ variants, graders, scripts }: Translation): string {
  const evaluator = {
    start: ['node', 'evaluator.mjs'],
    ...(Object.keys(graders).length > 0 && { env: { GRADERS: JSON.stringify(graders, null, 2) } }),
    ...(scripts.identityFiles.size > 0 && { identityFiles: [...scripts.identityFiles] }),
  };
  return yaml({ services: [...variants.services, evaluator] });
}

function evaluatorOf({
  metrics,
  readsFacts,
  isUnbounded,
  variants,
  scripts,
  directory,
}: Translation): string {
  const { readings, usesEcho } = variants;
  const isRead = Object.values(readings).some(
    ({ http, parseJson, transform }) => http || parseJson || transform,
  );
  const options = {
    metrics,
    facts: readsFacts || undefined,
    unbounded: isUnbounded || undefined,
    echo: usesEcho || undefined,
    workingDirectory: scripts.isEmpty ? undefined : scripts.pathTo(directory),
    readings: isRead || scripts.readsPrompt ? readings : undefined,
  };
  const fields = JSON.stringify(options, null, 2).replace(/^( *)"(\w+)":/gm, '$1$2:');
  return [
    "// Scores the assertions in samples.jsonl by promptfoo's rules.",
    `import { serveAssertions } from ${JSON.stringify(engineFrom(scripts.directory))};`,
    ...(scripts.isEmpty ? [] : ['import scripts from "./scripts.cjs";']),
    '',
    `await serveAssertions(${scripts.isEmpty ? fields : fields.replace('{', '{\n  scripts,')});\n`,
  ].join('\n');
}

/** By its name where the project has evalmesh installed, and otherwise by its address on this machine. */
function engineFrom(directory: string): string {
  const name = 'evalmesh/promptfoo';
  const above = (folder: string): string[] =>
    join(folder, '..') === folder ? [folder] : [folder, ...above(join(folder, '..'))];
  const isInstalled = above(directory).some((folder) => existsSync(join(folder, 'node_modules/evalmesh')));
  return isInstalled ? name : pathToFileURL(createRequire(import.meta.url).resolve(name)).href;
}
