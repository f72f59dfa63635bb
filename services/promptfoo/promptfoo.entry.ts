// `evalmesh/promptfoo`: the engine of the evaluator that `init --from-promptfoo` generates.
import { PROMPTFOO_ECHO } from '../../schemas/promptfoo.js';
import { defineExecutor } from '../sdk/define.js';
import { serve } from '../sdk/serve.js';
import { createPromptfooEvaluator, type EvaluatorOptions } from './evaluator.js';
import { checkPython, loadScript, type Run, type Script } from './scripts.js';

export interface AssertionsOptions extends Omit<EvaluatorOptions, 'scripts' | 'graders'> {
  scripts?: Record<string, Script>;
  /** The config's folder, in which scripts run. */
  workingDirectory?: string;
  /** Also serves promptfoo's provider `echo`. */
  echo?: boolean;
}

/** The variable GRADERS has the graders, so that their endpoints stay in the services file. */
export async function serveAssertions({ workingDirectory = '.', echo, ...options }: AssertionsOptions) {
  const directory = process.cwd();
  process.chdir(workingDirectory);
  const scripts = new Map<string, Run>();
  for (const [name, script] of Object.entries(options.scripts ?? {}))
    scripts.set(name, await loadScript(script, directory));
  await checkPython(Object.values(options.scripts ?? {}), directory);
  const graders = JSON.parse(process.env.GRADERS ?? '{}');
  const evaluator = createPromptfooEvaluator({ ...options, scripts, graders });
  const executor = defineExecutor({
    registryId: PROMPTFOO_ECHO,
    version: '1',
    capabilities: { maxInFlight: 64, determinism: 'deterministic' },
    execute: ({ input }) => ({ output: input }),
  });
  return serve(echo ? [evaluator, executor] : evaluator);
}
