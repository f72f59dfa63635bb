// Recognises criteria that stand where nothing would score them.
import { distance } from 'fastest-levenshtein';
import { AssertionType } from '../../../../schemas/assertion.js';
import { isObject, type Json } from '../../../../schemas/json.js';

const SECTIONS = ['assertions', 'checks', 'rubric'];
const TYPES: readonly unknown[] = AssertionType.enum;

/** Whether a value has the shape of assertions, checks or a rubric, or of a context that holds them. */
export function looksLikeCriteria(value: Json | undefined): boolean {
  if (Array.isArray(value))
    return value.some((item) => isObject(item) && (TYPES.includes(item.type) || 'checkKind' in item));
  if (!isObject(value)) return false;
  return Object.entries(value).some(
    ([key, entry]) =>
      (isObject(entry) && 'criterion' in entry && 'weight' in entry) ||
      (sectionMeantBy(key) && looksLikeCriteria(entry)),
  );
}

/** The section of an `evaluationContext` that a key names, or nearly does. */
export function sectionMeantBy(key: string): string | undefined {
  if (/^asserts?$/i.test(key)) return 'assertions';
  return SECTIONS.find((section) => distance(key.toLowerCase(), section) <= 1);
}
