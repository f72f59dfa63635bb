// Who answers and who judges: a flag wins over its variable, and that over the default.
import { refuse } from '../../../../schemas/errors.js';
import { defaultModelOf, findRuntime, type Runtime } from '../service/runtimes.js';

export interface ChoiceFlags {
  executor?: string;
  model?: string;
  judgeModels?: string;
}

export interface Chosen<T> {
  value: T;
  /** The flag, variable or default that it came from. */
  source: string;
}

export interface JudgeChoice {
  runtime: Runtime;
  model: string;
}

export interface Choice {
  executor: Chosen<Runtime>;
  /** A script may do without. */
  model?: Chosen<string>;
  /** Absent when nothing is judged. */
  judges?: Chosen<JudgeChoice[]>;
}

function given(flag: string, written: string | undefined, variable: string): Chosen<string> | undefined {
  if (written !== undefined)
    return { value: written.trim() || refuse([flag], 'is empty; give it a value'), source: flag };
  const value = process.env[variable]?.trim();
  return value ? { value, source: variable } : undefined;
}

export async function choose(flags: ChoiceFlags, needsJudges: boolean): Promise<Choice> {
  const { value: name, source } = given('--executor', flags.executor, 'OMK_EXECUTOR') ?? {
    value: 'codex',
    source: 'the default',
  };
  const runtime = findRuntime(name, source);
  const executor = { value: runtime, source };
  const model = given('--model', flags.model, 'OMK_MODEL') ?? (await chooseDefaultModel(runtime));
  const listed = given('--judge-models', flags.judgeModels, 'OMK_JUDGE_MODELS');
  const named = listed && { ...listed, value: parseJudges(listed) };
  if (!needsJudges) return { executor, model };
  if (named) return { executor, model, judges: named };
  if (!model || runtime.service === 'command')
    refuse(
      ['--judge-models'],
      `is needed, since the samples have judged criteria and ${name} speaks an executor's protocol; add one such as openai-api:MODEL`,
    );
  return { executor, model, judges: { value: [{ runtime, model: model.value }], source: 'the default' } };
}

async function chooseDefaultModel(runtime: Runtime): Promise<Chosen<string> | undefined> {
  if (runtime.service === 'command') return undefined;
  const value = await defaultModelOf(runtime);
  if (value) return { value, source: "Codex's config.toml" };
  const cause = runtime.service === 'openai' ? 'openai-api has no default' : "Codex's config.toml names none";
  return refuse(['--model'], `is needed, since ${cause}; add it, or set OMK_MODEL`);
}

function parseJudges({ value, source }: Chosen<string>): JudgeChoice[] {
  const seen = new Set<string>();
  return value.split(',').map((written) => {
    const entry = written.trim();
    // A model's own name may hold colons, as qwen3:8b does.
    const [, name, model] = /^([^:]+):(.+)$/.exec(entry) ?? [];
    if (!name || !model) refuse([source], `"${entry}" is not EXECUTOR:MODEL; write it as in codex:my-model`);
    const runtime = findRuntime(name, source);
    const judge = `${runtime.name}:${model}`;
    if (seen.has(judge)) refuse([source], `names ${judge} twice; remove one`);
    seen.add(judge);
    return { runtime, model };
  });
}

export function describeChoice({ executor, model, judges }: Choice): string[] {
  const panel = judges?.value.map(({ runtime, model }) => `${runtime.name}:${model}`).join(', ');
  return [
    `Executor: ${executor.value.name} (from ${executor.source})`,
    `Model: ${model ? `${model.value} (from ${model.source})` : 'left to the script'}`,
    `Judges: ${judges ? `${panel} (from ${judges.source})` : 'none, since no sample has a judged criterion'}`,
  ];
}
