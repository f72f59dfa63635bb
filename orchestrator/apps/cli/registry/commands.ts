import type { Command } from 'commander';
import { mayStartDataDir, withTarget } from '../target.js';

const actions = () => import('./actions.js');

export function addRegistryCommands(program: Command): void {
  const registry = program.command('registry').description('keep the services that contracts can name');
  const command = (name: string, description: string) =>
    withTarget(registry.command(name)).description(description).option('--json', 'print JSON');
  const SERVICE = ['<service>', 'as REGISTRY_ID@VERSION'] as const;

  mayStartDataDir(command('add', 'register what a running service says it is, or add another endpoint of it'))
    .argument('<url>', 'where the orchestrator reaches the service')
    .option('--token-ref <ref>', 'its bearer token, as env:NAME or file:/PATH where the orchestrator runs')
    .option('--ca-ref <ref>', 'the authority that signed its certificate, likewise')
    .option('--cert-ref <ref>', 'the client certificate for mutual TLS, likewise')
    .option('--key-ref <ref>', "that certificate's key, likewise")
    .action(async (url, options) => (await actions()).add(url, options));

  command('list', 'list every version').action(async (options) => (await actions()).list(options));

  command('show', "show a version's description, and check its endpoints")
    .argument(...SERVICE)
    .action(async (service, options) => (await actions()).show(service, options));

  command('remove-endpoint', 'stop calling one endpoint of a version')
    .argument(...SERVICE)
    .argument('<url>', 'the endpoint')
    .action(async (service, url, options) => (await actions()).removeEndpoint(service, url, options));

  command('retire', 'close a version to new runs, for good')
    .argument(...SERVICE)
    .action(async (service, options) => (await actions()).retire(service, options));
}
