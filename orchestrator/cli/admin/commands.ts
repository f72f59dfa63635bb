import { type Command, Option } from 'commander';
import { withTarget } from '../target.js';

const keyActions = () => import('./keys.js');

export function addAdminCommands(program: Command): void {
  const keys = program.command('keys').description("keep a tenant's API keys");
  adminCommand(keys, 'create <name>', 'make a key, and print it this once')
    .requiredOption(
      '--roles <roles>',
      'of admin, registrar, dispatcher, viewer, auditor and gold, with commas between them',
    )
    .action(async (name, options) => (await keyActions()).create(name, options));
  adminCommand(keys, 'list', 'list the keys, without their secrets').action(async (options) =>
    (await keyActions()).list(options),
  );
  adminCommand(keys, 'revoke <key-id>', 'refuse a key from now on, on every replica').action(
    async (keyId, options) => (await keyActions()).revoke(keyId, options),
  );
}

/** A tenant's administrator goes through a server. An operator opens the store, and so reaches any tenant. */
function adminCommand(parent: Command, usage: string, description: string): Command {
  const direct = (flags: string, text: string) => new Option(flags, text).conflicts('server');
  return withTarget(parent.command(usage).description(description))
    .addOption(direct('--nats <urls>', "open a server's NATS directly").conflicts('dataDir'))
    .addOption(direct('--keys-dir <dir>', "that server's signing keys"))
    .addOption(direct('--config <file>', "open the store that a server's configuration file names"))
    .addOption(direct('--tenant <name>', 'when the store is opened directly (default: default)'))
    .option('--json', 'print JSON');
}
