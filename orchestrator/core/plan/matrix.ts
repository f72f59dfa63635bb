import { type Path, refuse } from '../../../schemas/errors.js';
import type { Matrix, WrittenVariant } from '../../../schemas/written-contract.js';
import { assertAtMost } from './limits.js';

const MAX_EXPANDED_LENGTH = 64 * 2 ** 20;

/** A variant, with where it and its parts were written. */
export interface PlacedVariant {
  variant: WrittenVariant;
  path: Path;
  promptPath?: Path;
  modelPath?: Path;
}

/** An id depends only on its own prompt and model, so a matrix can grow and keep its recorded calls. */
export function expandMatrix({ prompts, models, ...shared }: Matrix): PlacedVariant[] {
  const path = ['matrix'];
  const named = Object.entries(prompts ?? {});
  if (prompts ? named.length === 0 : !models)
    refuse(path, 'makes no variant; give it prompts, models or both');
  const [rows, columns] = [named.length || 1, models?.length ?? 1];
  assertAtMost('variants', rows * columns, path, 'use fewer prompts or models');
  if (
    (JSON.stringify(prompts ?? '').length + JSON.stringify(shared).length * rows) * columns >
    MAX_EXPANDED_LENGTH
  )
    refuse(path, 'makes over 64 MiB of variants; shorten its prompts, or use fewer models', 'too-large');

  const byPrompt = named.map(([name, prompt]) => {
    const promptPath = [...path, 'prompts', name];
    // A mapping puts numbers before its other keys, which would change which variant is the control.
    if (!/^\p{L}/u.test(name))
      refuse(promptPath, `must have a name that starts with a letter, such as "v${name}"`);
    return {
      name,
      promptPath,
      fields: typeof prompt === 'string' ? { prompt } : { promptFile: prompt.file },
    };
  });
  return (prompts ? byPrompt : [undefined]).flatMap((row) =>
    (models ?? [undefined]).map((model, at) => ({
      variant: { variantId: [row?.name, model].filter(Boolean).join('@'), ...shared, ...row?.fields, model },
      path,
      promptPath: row?.promptPath,
      modelPath: models && [...path, 'models', at],
    })),
  );
}
