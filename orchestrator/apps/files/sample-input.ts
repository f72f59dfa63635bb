// The rules for a sample set's inputs that its schema cannot state.
import { Ajv2020, type ValidateFunction } from 'ajv/dist/2020.js';
import { type Path, refuse } from '../../../schemas/errors.js';
import { digestJson, type Json, type JsonObject } from '../../../schemas/json.js';
import type { AuthoredInput, AuthoredSample, Environment } from '../../../schemas/sample-set.js';

type InputOf<Kind> = Extract<AuthoredInput, { inputKind: Kind }>;

/** Returns the function that checks an authored input and gives what the executor sees. */
export function createInputCompiler() {
  const validators = new Map<string, ValidateFunction>();

  function checkJson({ value, schema, schemaDocument }: InputOf<'json'>, path: Path) {
    if (schema.schemaUri !== schemaDocument.$id)
      refuse([...path, 'schema', 'schemaUri'], 'must equal the $id of schemaDocument');
    const digest = digestJson(schemaDocument);
    if (schema.schemaDigest !== digest)
      refuse([...path, 'schema', 'schemaDigest'], `is not that of schemaDocument, which is ${digest}`);
    const validate = validators.get(digest) ?? compileSchema(schemaDocument, [...path, 'schemaDocument']);
    validators.set(digest, validate);
    if (validate(value)) return;
    const [error] = validate.errors ?? [];
    refuse([...path, 'value'], `breaks its schemaDocument: ${error?.instancePath || 'it'} ${error?.message}`);
  }

  return ({ input, executionContext }: AuthoredSample, path: Path): Json => {
    const preamble = describeEnvironment(executionContext?.environment ?? {});
    if (input.inputKind === 'text') return preamble ? `${preamble}\n\n---\n\n${input.text}` : input.text;
    if (preamble)
      refuse(
        [...path, 'executionContext', 'environment'],
        'needs a text input; move it into the input or `data`',
      );
    if (input.inputKind === 'json') checkJson(input, [...path, 'input']);
    else checkHistory(input.messages, [...path, 'input', 'messages']);
    return input;
  };
}

function compileSchema(schema: JsonObject, path: Path): ValidateFunction {
  // An asynchronous validator returns a promise, which would pass for success.
  if (schema.$async) refuse([...path, '$async'], 'is not JSON Schema; remove it');
  try {
    return new Ajv2020({ strict: true }).compile(schema);
  } catch (error) {
    refuse(path, `must be a strict, self-contained JSON Schema 2020-12: ${(error as Error).message}`);
  }
}

function checkHistory(messages: InputOf<'messages'>['messages'], path: Path): void {
  const messageIds = new Set<string>();
  const callIds = new Set<string>();
  const openCalls = new Set<string>();
  for (const [index, message] of messages.entries()) {
    const at = [...path, index];
    if (messageIds.has(message.messageId)) refuse([...at, 'messageId'], 'is used twice; make it unique');
    messageIds.add(message.messageId);
    if (message.role === 'system' && index > 0 && messages[index - 1]?.role !== 'system')
      refuse(at, 'is a system message after another role; move it to the start');
    if (message.role === 'tool') {
      if (!openCalls.delete(message.toolCallId))
        refuse([...at, 'toolCallId'], 'must name an earlier tool call that has no answer yet');
    } else if (openCalls.size > 0)
      refuse(at, 'follows a tool call that has no answer; add its tool message first');
    if (message.role !== 'assistant') continue;
    for (const [position, { toolCallId }] of (message.toolCalls ?? []).entries()) {
      if (callIds.has(toolCallId))
        refuse([...at, 'toolCalls', position, 'toolCallId'], 'is used twice; make it unique');
      callIds.add(toolCallId);
      openCalls.add(toolCallId);
    }
  }
  if (openCalls.size > 0) refuse(path, 'ends with a tool call that has no answer; add its tool message');
}

function describeEnvironment({ cli_available = [], files_available = [], notes = '' }: Environment): string {
  const facts = [
    cli_available.length > 0 && `- Programs available: ${cli_available.join(', ')}`,
    files_available.length > 0 && `- Files available: ${files_available.join(', ')}`,
    notes && `- Notes: ${notes}`,
  ].filter(Boolean);
  return facts.length > 0 ? ['Assume this environment:', ...facts].join('\n') : '';
}
