import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ServerFlags } from '../../server/config.js';
import { DEFAULT_DATA_DIR } from '../target.js';

export function addServerCommands(program: Command): void {
  program
    .command('serve')
    .description('serve the API, and take runs from the queue')
    .option('--port <n>', 'the port of the API; 0 takes a free one (default: 8080)', parsePort)
    .option('--host <address>', 'the address to listen on (default: 127.0.0.1)')
    .addOption(
      new Option(
        '--data-dir <dir>',
        `keep everything in this folder (default: ${DEFAULT_DATA_DIR})`,
      ).conflicts('nats'),
    )
    .option('--nats <urls>', 'use this NATS, which replicas can share; commas part the URLs of a cluster')
    .option('--keys-dir <dir>', 'the signing keys, the same for every replica; needed with --nats')
    .option('--allow-endpoint <rule...>', 'hosts or ranges where services may be (default: loopback)')
    .option('--allow-secret <pattern...>', 'secrets that a service may name, as env:NAME or file:/PATH')
    .option('--no-first-key', 'print no API key on the first start, as where standard output is logged')
    .option('--config <file>', 'a YAML file of these settings and the others')
    .action(async (flags: ServerFlags) => (await import('./serve.js')).serve(flags));
}

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65535) throw new InvalidArgumentError('Give 0 to 65535.');
  return Number(text);
}
