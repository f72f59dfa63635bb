import { unescape as decode } from 'node:querystring';
import { PLACEHOLDER } from '../../schemas/placeholders.js';
import { credentialsIn, partsOf } from '../common/secrets.js';
import type { HttpOptions } from './options.js';

const PUBLIC_HEADER = /^(accept(-\w+)?|content-type|user-agent)$/i;

/**
 * `credentials` are known as such by their names. Any other header or query value could be one too, so
 * messages are kept free of all `secrets`.
 */
export function findSecrets(
  { endpoint, headers = {}, body }: HttpOptions,
  variables: Record<string, string>,
) {
  const query = endpoint.trim().split(/\?(.*)/)[1] ?? '';
  const fields = [
    ...Object.entries(headers).filter(([name]) => !PUBLIC_HEADER.test(name)),
    ...query.split('&').map((pair) => pair.split(/=(.*)/, 2).map((part) => decode(part))),
  ].flatMap(([name = '', template = name]) =>
    fixedTexts(template, variables).map((text) => ({ name, text })),
  );
  const credentials = [
    ...credentialsIn(variables),
    ...credentialsIn(body).flatMap((template) => fixedTexts(template, variables)),
    // Azure Functions take their key as `code`.
    ...fields.flatMap(({ name, text }) => credentialsIn(text, name === 'code' ? 'key' : name)),
  ].filter((text) => text.length >= 4);
  // A short value, such as a version, would mask parts of every message.
  const others = fields.flatMap(({ text }) => partsOf(text)).filter((text) => text.length >= 8);
  return { credentials, secrets: [...credentials, ...others, ...Object.values(variables)] };
}

/** The stretches of a template that are the same in every call, but for a bare scheme such as "Bearer ". */
function fixedTexts(template: string, variables: Record<string, string>): string[] {
  const parts = template.split(PLACEHOLDER);
  const filled = parts.map((part, at) => (at % 2 ? (variables[part.trim()] ?? '\0') : part));
  return filled
    .join('')
    .split('\0')
    .filter((text) => !/^\w+ $/.test(text));
}
