// Placeholders, as prompts and the `http` service's requests both write them.
import { type Json, resolvePointer } from './json.js';

/** Splitting a text by this gives text and names in turn, so a value is never read as a template. */
export const PLACEHOLDER = /\{\{([^{}]*)\}\}/;

export interface Placeholder {
  /** As written between the braces. */
  name: string;
  root: string;
  keys: string[];
  /** Its value within that of its root. */
  find(rootValue: Json | undefined): Json | undefined;
}

export function parsePlaceholder(name: string): Placeholder {
  const [root = '', ...keys] = name.trim().split('.');
  const pointer = keys.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
  return { name, root, keys, find: (rootValue) => resolvePointer(rootValue, pointer) };
}
