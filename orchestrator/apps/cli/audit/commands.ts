import { type Command, Option } from 'commander';
import { tenantCommand } from '../admin/commands.js';
import { collect, DEFAULT_DATA_DIR, withTarget } from '../target.js';

export function addAuditCommands(program: Command): void {
  const audit = program.command('audit').description('verify, follow and export the signed journals');
  const command = (usage: string, description: string) =>
    withTarget(audit.command(usage).description(description));

  command(
    'verify [run-id]',
    "check a run's journal, evidence and receipt; exit 1 and name the place of any fault",
  )
    .addOption(
      new Option('--archive <file>', 'check an exported run, offline').conflicts(['dataDir', 'server']),
    )
    .option('--public-key <file>', 'with --archive: keys to trust, in PEM; repeat for each file', collect)
    .option('--json', 'print one JSON object')
    .action(async (runId, options) => {
      process.exitCode = await (await import('./verify.js')).verify(runId, options);
    });

  command('tail', 'print, as JSON lines, the events that this consumer has not yet had')
    .option('--consumer <name>', 'each name keeps its own position', 'default')
    .option('-f, --follow', 'wait for more')
    .action(async (options) => (await import('./tail.js')).tail(options));

  command('export <run-id>', 'write a finished run as one archive that a public key can verify')
    .option('-o, --output <file>', 'default: standard output')
    .option('--gold', 'include the evidence, which holds outputs and gold; the read is journalled')
    .option(
      '--portable',
      'include the evidence, the samples and the public key, for --baseline on another machine',
    )
    .action(async (runId, options) => (await import('./export.js')).exportRun(runId, options));

  tenantCommand(
    audit,
    'save <file>',
    'bring a copy of the access journal up to date, to replay after a restore',
  )
    .option('-f, --follow', 'wait for more')
    .action(async (file, options) => (await import('./save.js')).save(file, options));

  command('public-keys', 'print the public keys that verify receipts, in PEM').action(async (options) =>
    (await import('./keys.js')).printPublicKeys(options),
  );

  audit
    .command('rotate-key')
    .description('sign with a new key from now on; old runs still verify')
    .option('--data-dir <dir>', 'where local runs are kept', DEFAULT_DATA_DIR)
    .addOption(
      new Option('--keys-dir <dir>', "a server's keys; creates the first if there is none").conflicts(
        'dataDir',
      ),
    )
    .action(async (options) => (await import('./keys.js')).rotateKey(options));
}
