import { type Command, InvalidArgumentError } from 'commander';
import { withTarget } from '../target.js';

export function addLabelCommands(program: Command): void {
  const labels = program
    .command('labels')
    .description("have people label outputs, to correct a judge's scores");

  withTarget(labels.command('export <run-id>'))
    .description('write the items that await a label (gold; the read is journalled)')
    .requiredOption('--output <file>', 'a .csv or .jsonl file')
    .option('--all', 'also the items that have a label')
    .option('--part <k/n>', 'one of n shares that do not overlap, such as 1/3', parsePart)
    .option('--force', 'replace the file if it exists')
    .action(async (runId, options) => (await import('./export.js')).exportItems(runId, options));

  withTarget(labels.command('import <run-id> <file>'))
    .description('store the labels in a filled-in CSV, TSV, xlsx or JSONL file')
    .requiredOption('--labeller <name>', 'who gave them')
    .action(async (runId, file, options) => (await import('./import.js')).importLabels(runId, file, options));
}

function parsePart(text: string): { part: number; partCount: number } {
  const [, part = 0, partCount = 0] = (text.match(/^(\d{1,4})\/(\d{1,4})$/) ?? []).map(Number);
  if (part < 1 || part > partCount)
    throw new InvalidArgumentError('It must be like 1/3, for the first of three.');
  return { part, partCount };
}
