import { type Static, type TProperties, type TSchema, Type } from '@sinclair/typebox';
import { type Failure, type Reply, Usage } from '../../schemas/calls.js';
import { InputError } from '../../schemas/errors.js';
import { CODE_PATTERN, choice, id, literal, money, optional, strict, tagged } from '../../schemas/fields.js';
import { canonicalJson, parseJson } from '../../schemas/json.js';
import { createValidator } from '../../schemas/validate.js';

const usage = optional(
  strict({
    ...Usage.properties,
    providerCost: optional(strict({ ...money.properties, reportedByProvider: Type.Literal(true) })),
  }),
);
const error = strict({ code: id, stage: choice('execution', 'infrastructure') });

type Response<Content> = { usage?: Usage } & (
  | { resultStatus: 'completed'; output?: Content; trace?: Content }
  | { resultStatus: 'failed'; error: Static<typeof error> }
);

/** The envelope that both exchange protocols share. */
export function responseOf<Content extends TSchema>(protocol: string, content: Content) {
  const schemaVersion = literal(protocol);
  const completed = { usage, output: optional(content), trace: optional(content) };
  const members: TProperties[] = [
    { schemaVersion, resultStatus: literal('completed'), ...completed },
    { schemaVersion, resultStatus: literal('failed'), usage, error },
  ];
  return Type.Unsafe<Response<Static<Content>>>(tagged('resultStatus', ...members.map(strict)));
}

/** Returns a function that reads all of stdout as one document of this shape, or says why it cannot. */
export function createReader<Schema extends TSchema>(schema: Schema, code: string) {
  const validator = createValidator(schema);
  return (stdout: string) => {
    try {
      const response = validator.parse(parseJson(stdout));
      // Refuses what could not be kept as evidence, such as 1e999.
      canonicalJson(response);
      return { response };
    } catch (fault) {
      const cause =
        fault instanceof InputError ? fault.message : 'it is not one JSON document; send logs to stderr';
      return {
        failure: { code, message: `The program's stdout is not a response: ${cause.toWellFormed()}` },
      };
    }
  };
}

export function failed(code: string, message: string): { failure: Failure } {
  return { failure: { code, message } };
}

/** A code that the journal cannot hold may be prose, so it stays with the evidence. */
export function reportedFailure({ code, stage }: Static<typeof error>): { failure: Failure } {
  const message = `The program reported "${code}" at the stage "${stage}"`;
  return failed(CODE_PATTERN.test(code) ? code : 'command-failed', message);
}

/** An empty record counts as no usage. */
export function reportedUsage(usage: Usage | undefined): Reply {
  return usage && Object.keys(usage).length > 0 ? { usage } : {};
}

/** Variants that differ only in what a request leaves out would silently be the same system. */
export const NO_RUNTIME_CONTEXT = failed(
  'runtime-context-unsupported',
  "A script's request has no place for a runtimeContext; move it into the variant's config",
);
