// A judge that is a program: `{model, system, prompt}` on stdin, and the model's text on stdout.

import { type Static, type TSchema, Type } from '@sinclair/typebox';
import { IDENTITY_CHANGED, type Judge, type JudgeReply } from '../../schemas/calls.js';
import { count, flag, nonNegative, optional, strict, text } from '../../schemas/fields.js';
import { isObject, tryParseJson } from '../../schemas/json.js';
import { describe, identityFields } from '../common/options.js';
import { DEFAULT_MAX_IN_FLIGHT } from './declaration.js';
import { createProgram, ProgramOptions, type ProgramSetting } from './program.js';
import { createReader, failed, reportedUsage } from './response.js';

export const ScriptJudgeOptions = strict({ ...identityFields, ...ProgramOptions.properties });
export type ScriptJudgeOptions = Static<typeof ScriptJudgeOptions>;

const nullable = <Schema extends TSchema>(schema: Schema) => optional(Type.Union([schema, Type.Null()]));

// Scripts also report durations, turns and cache counts, which say nothing about a verdict.
const readEnvelope = createReader(
  Type.Object({
    ok: optional(flag),
    output: nullable(text),
    error: nullable(text),
    inputTokens: nullable(count),
    outputTokens: nullable(count),
    costUSD: nullable(nonNegative),
  }),
  'script-response-invalid',
);

export function createScriptJudge(options: ScriptJudgeOptions, setting: ProgramSetting): Judge {
  const program = createProgram(options, setting);
  return {
    ...describe(options, {
      registryId: 'judge:script',
      capabilities: { maxInFlight: DEFAULT_MAX_IN_FLIGHT },
      fingerprintFacets: program.facets,
    }),
    async invoke({ model, system, prompt, effort, signal, traceparent }) {
      const result = await program.run(`${JSON.stringify({ model, system, prompt, effort })}\n`, {
        signal,
        traceparent,
      });
      if (!('fault' in result)) return program.mask(readJudgeReply(result.stdout));
      const { fault, message } = result;
      return failed(fault === 'identity-changed' ? IDENTITY_CHANGED : `script-${fault}`, message);
    },
  };
}

export function readJudgeReply(stdout: string): JudgeReply {
  const { response, failure } = isEnvelope(stdout)
    ? readEnvelope(stdout)
    : { response: { output: stdout.trim() } };
  if (failure) return { failure };
  const { ok, output, error, inputTokens, outputTokens, costUSD } = response;
  const usage = reportedUsage({
    ...(typeof inputTokens === 'number' && { inputTokens }),
    ...(typeof outputTokens === 'number' && { outputTokens }),
    ...(typeof costUSD === 'number' && {
      providerCost: { amount: costUSD, currency: 'USD', reportedByProvider: true },
    }),
  });
  if (ok === false || error)
    return {
      output: output ?? undefined,
      ...failed('script-failed', error || 'The script reported a failure'),
      ...usage,
    };
  return output?.trim()
    ? { output, ...usage }
    : { ...failed('script-no-output', 'The script gave no text'), ...usage };
}

function isEnvelope(stdout: string): boolean {
  const value = tryParseJson(stdout, JSON.parse);
  return isObject(value) && ('ok' in value || 'output' in value);
}
