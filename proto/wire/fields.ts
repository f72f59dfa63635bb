import type { Path } from '../../schemas/errors.js';
import { canonicalJson, type Json } from '../../schemas/json.js';

/** The failure code with which an executor asks to be sent a workspace archive. */
export const RESOURCE_MISSING = 'resource-missing';

/** The text of an optional `*_json` field. */
export function optionalJson(value: Json | object | undefined, root?: Path): string | undefined {
  return value === undefined ? undefined : canonicalJson(value, root);
}
