// `omk.subprocess-command-exchange/v1`: one stateless process for each attempt, with the artifact inline.
import { Ajv } from 'ajv';
import { type ExecuteCall, type ExecuteReply, type Executor, IDENTITY_CHANGED } from '../../schemas/calls.js';
import { refuse } from '../../schemas/errors.js';
import { json, strict } from '../../schemas/fields.js';
import { canonicalJson, type Json, type JsonObject } from '../../schemas/json.js';
import { createValidator } from '../../schemas/validate.js';
import { artifactOf, DEFAULT_MAX_IN_FLIGHT, Declaration } from './declaration.js';
import {
  ConfinementOptions,
  createProgram,
  type Program,
  type ProgramFault,
  ProgramOptions,
} from './program.js';
import {
  createReader,
  failed,
  NO_RUNTIME_CONTEXT,
  reportedFailure,
  reportedUsage,
  responseOf,
} from './response.js';

export const SUBPROCESS_COMMAND_EXCHANGE_SCHEMA_VERSION = 'omk.subprocess-command-exchange/v1';

const FAULT_CODES: Record<ProgramFault, string> = {
  'spawn-failed': 'OMK_SUBPROCESS_COMMAND_SPAWN_FAILED',
  'timed-out': 'OMK_SUBPROCESS_COMMAND_TIMEOUT',
  'output-limit': 'OMK_SUBPROCESS_COMMAND_OUTPUT_LIMIT',
  'nonzero-exit': 'OMK_SUBPROCESS_COMMAND_NONZERO_EXIT',
  'not-utf8': 'OMK_SUBPROCESS_COMMAND_RESPONSE_INVALID',
  'identity-changed': IDENTITY_CHANGED,
  aborted: 'cancelled',
};

const readResponse = createReader(
  responseOf(SUBPROCESS_COMMAND_EXCHANGE_SCHEMA_VERSION, json),
  'OMK_SUBPROCESS_COMMAND_RESPONSE_INVALID',
);

const Options = strict({
  ...Declaration.properties,
  command: strict({ ...ProgramOptions.properties, ...ConfinementOptions.properties }),
});
const validator = createValidator(Options);
type Options = typeof Options.static;

/** `executorId` is OMK's name for `registryId`. */
export type SubprocessCommandOptions = Options | (Omit<Options, 'registryId'> & { executorId: string });

export function createSubprocessCommandExecutor(
  declared: SubprocessCommandOptions,
  { baseDirectory = process.cwd() } = {},
): Executor {
  const { executorId, ...rest } = { executorId: undefined, ...declared };
  const options = validator.parse({ registryId: executorId, ...rest });
  return createSubprocessExecutor(
    options,
    createProgram(options.command, { baseDirectory, isUnderTest: true }),
  );
}

export function createSubprocessExecutor(options: Declaration, program: Program): Executor {
  const { registryId, version, schemas } = options;
  for (const name of ['workspace', 'mcp', 'mockInterception'] as const) {
    if (options.capabilities?.[name])
      refuse(['capabilities', name], 'this protocol cannot carry it; use the protocol "custom-executor"');
  }
  const accepts = compileSchemas(schemas);
  const trace = options.capabilities?.trace ?? (schemas?.trace ? 'optional' : 'unsupported');

  function toRequest(call: ExecuteCall) {
    const { sampleId, variantId, trialIndex, trialSeed, input, executionContext } = call;
    // Dropping a config for want of a schema would run every variant alike.
    const config = schemas?.config || canonicalJson(call.config) !== '{}' ? call.config : undefined;
    const allowedTools = call.controls?.allowedTools;
    return {
      schemaVersion: SUBPROCESS_COMMAND_EXCHANGE_SCHEMA_VERSION,
      executor: { executorId: registryId, version },
      artifact: artifactOf(call),
      trial: { sampleId, variantId, trialIndex, trialSeed, input, config, executionContext, allowedTools },
      attempt: { attemptNumber: call.attemptNumber },
    };
  }

  function toReply(output: Json | undefined, sent: Json | undefined): ExecuteReply {
    if (output === undefined || !accepts('output', output))
      return failed('OMK_SUBPROCESS_COMMAND_OUTPUT_INVALID', 'The output is absent, or breaks its schema');
    if (sent === undefined) return { output };
    if (trace === 'unsupported' || !accepts('trace', sent))
      return failed('OMK_SUBPROCESS_COMMAND_TRACE_INVALID', 'The trace is undeclared, or breaks its schema');
    return { output, trace: sent };
  }

  function readReply(stdout: string): ExecuteReply {
    const { response, failure } = readResponse(stdout);
    if (failure) return { failure };
    return {
      ...(response.resultStatus === 'failed'
        ? reportedFailure(response.error)
        : toReply(response.output, response.trace)),
      ...reportedUsage(response.usage),
    };
  }

  return {
    registryId,
    version,
    schemas,
    capabilities: { maxInFlight: DEFAULT_MAX_IN_FLIGHT, mayQueue: true, ...options.capabilities, trace },
    fingerprintFacets: { ...options.fingerprintFacets, ...program.facets },
    preflight: (requirements) => program.preflight(requirements, options.preflightCommands),
    async execute(call) {
      const { workspace, mcpConfig, mockInterception } = call.controls ?? {};
      if (workspace || mcpConfig || mockInterception)
        return failed('OMK_SUBPROCESS_COMMAND_ISOLATION_UNSUPPORTED', 'This protocol carries no resources');
      if (call.runtimeContext !== undefined) return NO_RUNTIME_CONTEXT;
      if (!accepts('input', call.input))
        return failed('EVAL_RUNTIME_EXECUTOR_INPUT_INVALID', 'The input breaks its schema');
      if (!accepts('config', call.config))
        return failed('EVAL_RUNTIME_EXECUTOR_TARGET_CONFIG_INVALID', 'The config breaks its schema');

      const result = await program.run(`${canonicalJson(toRequest(call))}\n`, {
        signal: call.signal,
        traceparent: call.traceparent,
      });
      const reply =
        'fault' in result
          ? failed(FAULT_CODES[result.fault], result.message)
          : program.mask(readReply(result.stdout));
      return { ...reply, durationMs: result.durationMs };
    },
  };
}

function compileSchemas(schemas: Record<string, JsonObject> = {}) {
  const ajv = new Ajv({ strict: false, validateFormats: false, addUsedSchema: false });
  const compiled = new Map(
    Object.entries(schemas).map(([name, schema]) => {
      try {
        return [name, ajv.compile(schema)];
      } catch (error) {
        return refuse(['schemas', name], `is not a JSON Schema (draft-07): ${(error as Error).message}`);
      }
    }),
  );
  return (name: string, value: Json) => compiled.get(name)?.(value) ?? true;
}
