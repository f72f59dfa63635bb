import type { Command } from 'commander';
import { withTarget } from '../target.js';
import type { ViewOptions } from './view.js';

export function addViewCommands(program: Command): void {
  withTarget(program.command('view'))
    .description('open the console in a browser')
    .argument('[run-id]', 'the run to open (default: the list of runs)')
    .option('--port <n>', 'the port on 127.0.0.1 (default: a free one)', Number)
    .option('--no-open', 'only print the link')
    .action(async (runId: string | undefined, options: ViewOptions) =>
      (await import('./view.js')).view(runId, options),
    );
}
