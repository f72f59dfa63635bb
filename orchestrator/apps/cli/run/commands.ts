import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Tags } from '../../../../schemas/plan.js';
import { collect, DEFAULT_DATA_DIR, mayStartDataDir, parseCount, withTarget } from '../target.js';

export const EXIT_CODES = `
Exit code:
  0  completed, and the decision, if there is one, passed
  1  regression or block
  2  bad usage or contract
  3  no verdict can be given
  4  the run failed, or it has no decision and some calls failed or scores are lacking`;

export function addRunCommands(program: Command): void {
  const command = (usage: string, description: string) =>
    withTarget(program.command(usage).description(description));
  const json = new Option('--json', 'print one JSON object');

  program
    .command('demo')
    .description('run an offline example, and verify its journal')
    .option('--data-dir <dir>', 'where the run is kept', DEFAULT_DATA_DIR)
    .action(async ({ dataDir }) => {
      process.exitCode = await (await import('./demo.js')).demo(dataDir);
    });

  program
    .command('init [directory]')
    .description('write a starter project that runs at once')
    .addOption(
      new Option('--language <name>', 'of the executor')
        .choices(['javascript', 'python', 'go'])
        .default('javascript'),
    )
    .addOption(new Option('--from-promptfoo <config>', 'translate a promptfoo config').conflicts('language'))
    .option('--drop-untranslatable', 'with --from-promptfoo, leave out what cannot be translated')
    .action(async (directory = '.', options) =>
      options.fromPromptfoo === undefined
        ? (await import('./init.js')).init(directory, options)
        : (await import('../promptfoo/import.js')).importPromptfoo(directory, options),
    );

  withRunId(withServices(command('run <contract>', 'run a contract, and print its verdict')))
    .addOption(new Option('--execute-only', 'record the outputs, to score later with --from'))
    .addOption(json)
    .addHelpText('after', EXIT_CODES)
    .action(async (contract, options) => {
      process.exitCode = await (await import('./run.js')).run(contract, options);
    });

  withServices(command('plan <contract>', 'check a contract and say what it would take, calling no executor'))
    .addOption(json)
    .action(async (contract, options) => (await import('./plan.js')).plan(contract, options));

  command('runs', 'list runs, newest first')
    .option('--contract <id>', 'only the runs of this contract')
    .addOption(
      new Option('--status <status>').choices([
        'queued',
        'running',
        'completed',
        'failed',
        'cancelled',
        'budget-exhausted',
      ]),
    )
    .option('--tag <key=value>', 'only the runs with this tag; repeat for each', parseTag)
    .option('--verdict <verdict>', 'such as regression, or no-verdict')
    .option('--by <name>', 'only the runs that the key of this name submitted')
    .option(
      '--since <date>',
      'submitted on this day (UTC) or later, as in 2030-01-31; or from an RFC 3339 time',
    )
    .option('--until <date>', 'submitted on this day (UTC) or earlier; or before an RFC 3339 time')
    .option('--search <text>', 'in the run id, contract id or verdict')
    .option('--limit <count>', 'how many to list', parseCount, 20)
    .addOption(json)
    .action(async (options) => (await import('./stored-runs.js')).listRuns(options));

  command('show <run-id>', "print a run's result, and exit as the run did")
    .option('--wait', 'follow the run until it ends')
    .addOption(json)
    .action(async (runId, options) => {
      process.exitCode = await (await import('./stored-runs.js')).show(runId, options);
    });

  command('cancel <run-id>', 'stop a run for good, keeping what it has recorded').action(
    async (runId, options) => (await import('./stored-runs.js')).cancel(runId, options),
  );
}

function withServices(command: Command): Command {
  mayStartDataDir(command)
    .option('--service <url>', 'a running service; repeat for each', collect)
    .option('--services <file>', 'a file of services to attach to or start');
  return withReuse(command)
    .option(
      '--baseline <run>',
      "compare with this run's outputs: its id, @latest, @KEY=VALUE or an exported file",
    )
    .option('--no-baseline', 'run a contract that is written for a baseline without its decision')
    .option(
      '--public-key <file>',
      'with a baseline file: keys that may have signed it, in PEM; repeat for each file',
      collect,
    );
}

export function withReuse(command: Command): Command {
  return command
    .option(
      '--from <run>',
      'make only the calls that this run lacks: its id, @latest or @KEY=VALUE; repeat for each',
      collect,
    )
    .option(
      '--fresh <variant>',
      'with --from or --baseline: call this variant, or evaluator, whatever is recorded; repeat for each',
      collect,
    )
    .option('--retry-failed', 'with --from: make again the calls that failed, where another try may help')
    .option('--limit <count>', 'a partial run, on so many samples that the seed draws', parseCount)
    .option('--cohort <id>', 'a partial run, on the samples of this cohort; repeat for each', collect)
    .option('--variant <id>', 'a partial run, of this variant; repeat for each', collect);
}

export function withRunId(command: Command): Command {
  return command
    .option(
      '--run-id <id>',
      'makes the command safe to repeat: prints a finished run, resumes an interrupted one',
    )
    .option(
      '--tag <key=value>',
      'label the run; branch and commit come from git or the CI; repeat for each',
      parseTag,
    );
}

function parseTag(text: string, earlier: Tags = {}): Tags {
  const [, key, value = ''] = text.match(/^([^=]+)=(.*)$/s) ?? [];
  if (!key) throw new InvalidArgumentError('Write it as KEY=VALUE, as in team=search.');
  return { ...earlier, [key]: value };
}
