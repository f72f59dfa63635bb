import type { Command } from 'commander';

export function addServiceCommands(program: Command): void {
  program
    .command('service')
    .description('run a ready-made service; without a name, list them')
    .argument('[name]', 'such as openai, http, command or codex')
    .argument('[option=value...]', "the service's options, such as api=chat")
    .option('--options <file>', 'a YAML or JSON file of its options')
    .option('--list-options', 'show the options that it takes')
    .option('--port <number>', 'default: $PORT, or else a free one')
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--token-env <name>', 'a variable that holds the bearer token that callers must send')
    .action(async (name, assignments, flags) =>
      (await import('./service.js')).service(name, assignments, flags),
    );
}
