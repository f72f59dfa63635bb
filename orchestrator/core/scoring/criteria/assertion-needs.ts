// What assertion types need of their fields, beyond the schema that they all share.
import type { Assertion, Criteria } from '../../../../schemas/assertion.js';
import type { Sample } from '../../../../schemas/sample.js';
import type { ServiceRef } from '../../../../schemas/service.js';
import { suggest } from '../../../../schemas/validate.js';
import { checkSchema } from './user-schema.js';

/** Says what is wrong, and how to put it right. */
export type Need = (assertion: Assertion, sample: Sample, criteria: Criteria) => string | undefined;

const isFilled = (value: unknown): value is string => typeof value === 'string' && value.trim() !== '';
const unless = (met: unknown, problem: string) => (met ? undefined : problem);

function failureOf(compile: () => unknown, problem: string): string | undefined {
  try {
    compile();
    return undefined;
  } catch (error) {
    // A regex error quotes the pattern, which is gold, before its cause.
    const { message } = error as Error;
    return `${problem}: ${error instanceof SyntaxError ? message.split(': ').at(-1) : message}`;
  }
}

export const text: Need = ({ value }) =>
  unless(isFilled(value), 'needs "value" to be text that is not blank; put a number in quotes');

export const number: Need = ({ value }) =>
  unless(
    typeof value === 'number' && value >= 0,
    'needs "value" to be a number of 0 or more, without quotes',
  );

export const values: Need = ({ values }) =>
  unless(values?.length, 'needs "values", a list of at least one text');

export const children: Need = ({ children }) =>
  unless(children?.length, 'needs "children", a list of at least one assertion');

export const reference: Need = ({ reference }) =>
  unless(isFilled(reference), 'needs a "reference" that is not blank');

export function referenceOf({ reference }: Assertion, criteria: Criteria): string | undefined {
  return isFilled(reference) ? reference : criteria.reference;
}

export const anyReference: Need = (assertion, { sampleId }, criteria) =>
  unless(
    isFilled(referenceOf(assertion, criteria)),
    `needs a "reference", of its own or in the "evaluationContext" of sample "${sampleId}"`,
  );

export const threshold =
  (min: number, max: number): Need =>
  ({ threshold = min, value }) =>
    unless(
      value === undefined,
      'would ignore "value"; give its limit as "threshold", and any text as "reference"',
    ) ?? unless(threshold >= min && threshold <= max, `needs "threshold" to be from ${min} to ${max}`);

// ECMAScript reads these as plain characters, so the pattern would miss, and its negation always pass.
const UNICODE_ESCAPE = /\\[pPu]\{/;
const FOREIGN_SYNTAX = /\\[AGHKQRXZhz]|\[:(alnum|alpha|blank|digit|lower|punct|space|upper|word|xdigit):\]/;

export const pattern: Need = ({ pattern, flags = '' }) => {
  if (!pattern) return 'needs a "pattern"';
  const syntax = pattern.replaceAll('\\\\', ' ');
  if (UNICODE_ESCAPE.test(syntax) && !/[uv]/.test(flags))
    return 'needs "u" among its "flags" for a Unicode escape, as in "iu"';
  const [foreign] = FOREIGN_SYNTAX.exec(syntax) ?? [];
  if (foreign)
    return `needs "pattern" without ${foreign}, which ECMAScript lacks; use ^, $ or a class such as [0-9]`;
  return failureOf(
    () => new RegExp(pattern, flags || 'i'),
    'needs "pattern" and "flags" to make an ECMAScript regular expression',
  );
};

export const schema: Need = ({ schema }) =>
  schema
    ? failureOf(
        () => checkSchema(JSON.stringify(schema)),
        'needs "schema" to be a draft-07 JSON Schema without "format"',
      )
    : 'needs a "schema"';

export const toolAndText: Need = ({ value }) =>
  unless(
    typeof value === 'string' && value.indexOf(':') > 0,
    'needs "value" to be a tool and a text with a colon between them, such as "Bash:git push"',
  );

export const mockKey: Need = ({ value }, { sampleId, controls }) => {
  const counts = new Map<string, number>();
  const keys = (controls?.mockInterception?.rules ?? []).map(({ tool }) => {
    counts.set(tool, (counts.get(tool) ?? 0) + 1);
    return `${tool}:${counts.get(tool)}`;
  });
  if (keys.includes(String(value))) return undefined;
  return `needs "value" to name a mock of sample "${sampleId}" as "Tool:N"; ${suggest(String(value), keys)}`;
};

export function parseServiceKey(key = ''): ServiceRef | undefined {
  const at = key.lastIndexOf('@');
  const version = key.slice(at + 1);
  if (at < 1 || !version || /\.([cm]?[jt]s|py)$/.test(version)) return undefined;
  return { registryId: key.slice(0, at), version };
}

export const evaluator: Need = ({ fn }) =>
  unless(
    parseServiceKey(fn),
    'needs "fn" to name a registered evaluator as "registryId@version"; a dataset cannot run a file, so serve that code as an evaluator',
  );
