// The ready-made services by name. Their code is loaded only when one is started.

import type { Static, TSchema } from '@sinclair/typebox';
import type { Executor, Judge } from '../schemas/calls.js';
import { type Path, refuse } from '../schemas/errors.js';
import { createValidator, suggest } from '../schemas/validate.js';
import { CodexJudgeOptions, CodexOptions, CodexSdkOptions } from './codex/options.js';
import { CommandOptions, createCommandExecutor } from './command/command.js';
import { createScriptJudge, ScriptJudgeOptions } from './command/script-judge.js';
import type { Setting } from './common/options.js';
import { DshOptions } from './dsh/options.js';
import { HttpOptions } from './http/options.js';
import { OpenAiJudgeOptions, OpenAiOptions } from './openai/options.js';

export interface ReadyMade {
  summary: string;
  options: TSchema;
  create(options: unknown, setting: Setting): Promise<Executor | Judge>;
}

type Factory<Options> = (options: Options, setting: Setting) => Executor | Judge | Promise<Executor | Judge>;

function readyMade<S extends TSchema>(
  summary: string,
  options: S,
  load: () => Promise<Factory<Static<S>>>,
): ReadyMade {
  const validator = createValidator(options);
  return {
    summary,
    options,
    create: async (given, setting) => (await load())(validator.parse(given), setting),
  };
}

export const CATALOG: ReadonlyMap<string, ReadyMade> = new Map(
  Object.entries({
    openai: readyMade(
      'A model behind the OpenAI API, or a compatible one',
      OpenAiOptions,
      async () => (await import('./openai/executor.js')).createOpenAiExecutor,
    ),
    'openai-judge': readyMade(
      'Such a model as a judge',
      OpenAiJudgeOptions,
      async () => (await import('./openai/judge.js')).createOpenAiJudge,
    ),
    http: readyMade(
      'Any JSON endpoint, through a request template',
      HttpOptions,
      async () => (await import('./http/executor.js')).createHttpExecutor,
    ),
    command: readyMade(
      'A program that reads a request on stdin',
      CommandOptions,
      async () => createCommandExecutor,
    ),
    'script-judge': readyMade('A program as a judge', ScriptJudgeOptions, async () => createScriptJudge),
    codex: readyMade(
      'The Codex command line',
      CodexOptions,
      async () => (await import('./codex/executor.js')).createCodexExecutor,
    ),
    'codex-sdk': readyMade(
      'Codex through its SDK',
      CodexSdkOptions,
      async () => (await import('./codex/executor.js')).createCodexSdkExecutor,
    ),
    'codex-judge': readyMade(
      'The Codex command line as a judge',
      CodexJudgeOptions,
      async () => (await import('./codex/judge.js')).createCodexJudge,
    ),
    dsh: readyMade(
      'DeepSeek Harness',
      DshOptions,
      async () => (await import('./dsh/executor.js')).createDshExecutor,
    ),
  }),
);

const viaOpenAi = 'use "openai" with the baseUrl of an OpenAI-compatible endpoint';
const viaCommand = 'use "command" with a script that calls it';

/** Executor ids that users bring from OMK. None is ever mapped silently to another provider. */
const ELSEWHERE = new Map([
  ['claude', `is not built in; ${viaCommand}, or use "codex"`],
  ['claude-sdk', `is not built in; ${viaCommand}, or use "codex-sdk"`],
  ['anthropic-api', `is not built in; ${viaOpenAi}`],
  ['gemini', `is not built in; ${viaCommand}, or ${viaOpenAi}`],
  ['openai-api', 'is called "openai" here'],
  ['custom-command', 'is called "command" here'],
  ['custom-executor', 'is called "command" here'],
  ['dsh-host', 'is not built in; use "dsh", which starts a dsh of its own for each call'],
]);

export function findReadyMade(name: string, path: Path = []): ReadyMade {
  const advice = () =>
    ELSEWHERE.get(name) ?? `is no ready-made service; ${suggest(name, [...CATALOG.keys()])}`;
  return CATALOG.get(name) ?? refuse(path, `"${name}" ${advice()}`, 'unknown-service');
}
