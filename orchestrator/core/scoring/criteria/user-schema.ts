import { Ajv } from 'ajv';
import type { Json } from '../../../../schemas/json.js';

const MAX_LENGTH = 100_000;
const MAX_CACHED = 256;

const compiled = new Map<string, (value: Json) => boolean>();
let metaValidator: Ajv | undefined;

/** Throws an error that says what is wrong with the text of a draft-07 schema. */
export function checkSchema(text: string): void {
  if (compiled.has(text)) return;
  if (text.length > MAX_LENGTH) throw new Error(`it is over ${MAX_LENGTH} characters long`);
  const schema = JSON.parse(text);
  // Ajv would answer with a promise, which reads as a pass.
  if (schema.$async) throw new Error('"$async" is not supported');
  metaValidator ??= new Ajv({ logger: false });
  metaValidator.validateSchema(schema, true);
  compileSchema(text);
}

/** As decimals: in binary, 19.99 is no multiple of 0.01. */
function divides(step: number, value: number): boolean {
  if (Number.isInteger(step)) return value % step === 0;
  return Number.isInteger(Number((value / step).toPrecision(15)));
}

export function compileSchema(text: string): (value: Json) => boolean {
  let validate = compiled.get(text);
  if (!validate) {
    // An instance each, so that one schema's `$id` means nothing to another.
    const ajv = new Ajv({
      logger: false,
      meta: false,
      validateSchema: false,
      ownProperties: true,
      // Inlining lets a small schema grow into an enormous program.
      inlineRefs: false,
      code: { optimize: false },
    });
    ajv.removeKeyword('multipleOf').addKeyword({ keyword: 'multipleOf', type: 'number', validate: divides });
    validate = ajv.compile(JSON.parse(text));
    if (compiled.size >= MAX_CACHED) compiled.clear();
    compiled.set(text, validate);
  }
  return validate;
}
