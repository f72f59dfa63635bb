import type { Command } from 'commander';
import { EXIT_CODES, withReuse, withRunId } from '../run/commands.js';
import { collect, DEFAULT_DATA_DIR } from '../target.js';

export function addEvalCommands(program: Command): void {
  const command = program
    .command('eval')
    .description('compare two prompts or skills on a file of samples, with no contract')
    .requiredOption('--samples <file>', 'a sample set, or rows of inputs and expected answers')
    .requiredOption('--control <path>', 'the file or directory to compare with, or "baseline" for none')
    .requiredOption('--treatment <path>', 'the file or directory under test')
    .option(
      '--executor <name>',
      "codex, codex-sdk, openai-api or a script's path (default: OMK_EXECUTOR, or codex)",
    )
    .option('--model <name>', '(default: OMK_MODEL, or for Codex the one in its config.toml)')
    .option(
      '--judge-models <list>',
      'EXECUTOR:MODEL,... (default: OMK_JUDGE_MODELS, or the executor and its model)',
    )
    .option('--credential <name>', 'a variable to pass on to a script or to Codex; repeat for each', collect)
    .option('--save <name>', 'also write NAME.yaml and NAME.services.yaml here, for `run`')
    .option('--dry-run', 'say what it would take, as `plan` does, calling no executor')
    .option('--data-dir <dir>', `where the run is kept (default: ${DEFAULT_DATA_DIR})`);
  withRunId(withReuse(command))
    .option('--json', 'print one JSON object')
    .addHelpText('after', EXIT_CODES)
    .action(async (options) => {
      process.exitCode = await (await import('./eval.js')).evaluate(options);
    });

  // What the dsh plugin starts. Each stops when the plugin's channel closes, however dsh ended.
  const hosted = program.command('hosted', { hidden: true }).hook('preAction', () => {
    process.once('disconnect', () => process.kill(process.pid, 'SIGTERM'));
    process.channel?.unref();
  });
  withRunId(withReuse(hosted.command('eval <contract>')))
    .requiredOption('--url <url>', 'set by the plugin: where it serves dsh')
    .requiredOption('--token-ref <ref>', 'set by the plugin')
    .requiredOption('--session-model <name>', 'set by the plugin: for variants and judges that name no model')
    .option('--service <url>', 'a running judge or evaluator; repeat for each', collect)
    .option('--services <file>', 'a file of judges and evaluators to attach to or start')
    .option('--data-dir <dir>', 'where the run is kept', DEFAULT_DATA_DIR)
    .option('--dry-run', 'say what it would take, calling no model')
    .action(async (contract, options) => {
      process.exitCode = await (await import('./hosted.js')).evaluateHosted(contract, options);
    });
  hosted
    .command('view <data-dir> <port>')
    .action(async (dataDir, port) =>
      (await import('../view/view.js')).view(undefined, { dataDir, port: Number(port), open: false }),
    );
}
