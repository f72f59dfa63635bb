import { type Command, InvalidArgumentError, Option } from 'commander';
import { collect } from '../target.js';

const EXIT_CODES = `
Exit code:
  0  no check failed
  1  a check failed
  2  bad usage, or nothing answers as a service
  3  no call succeeded, so its declared capabilities are unproven`;

export function addCheckCommands(program: Command): void {
  program
    .command('check <url>')
    .description('test a running service against the wire and its declared capabilities')
    .option(
      '--input <json>',
      "an executor's input, an evaluator's bindings, or an answer to judge; JSON or text",
    )
    .option('--config <json>', 'the config to send (default: {})')
    .option('--model <name>', 'the model to ask a judge for')
    .addOption(
      new Option('--kind <kind>', 'where it serves several').choices(['executor', 'evaluator', 'judge']),
    )
    .option('--skip <check>', 'leave a check out; repeat for each', collect)
    .option('--timeout-ms <ms>', 'for each call (default: 60000)', parseMilliseconds)
    .option('--token-ref <ref>', 'its bearer token, as env:NAME or file:/PATH')
    .option('--ca-ref <ref>', 'the certificate authority to trust')
    .option('--cert-ref <ref>', 'the client certificate, for mutual TLS')
    .option('--key-ref <ref>', 'its key')
    .option('--json', 'print one JSON object')
    .addHelpText('after', EXIT_CODES)
    .action(async (url, options) => {
      process.exitCode = await (await import('./check.js')).check(url, options);
    });
}

function parseMilliseconds(text: string): number {
  if (!/^[1-9]\d{0,7}$/.test(text))
    throw new InvalidArgumentError('It must be a whole number from 1 to 99999999.');
  return Number(text);
}
