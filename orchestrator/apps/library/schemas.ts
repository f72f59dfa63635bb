import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

/** Where a published schema is, by its file name, such as `contract.schema.json`. */
export function resolveEvaluationCoreJsonSchema(fileName: string): URL {
  return pathToFileURL(createRequire(import.meta.url).resolve(`evalmesh/schemas/${fileName}`));
}
