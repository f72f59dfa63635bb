import type { Command } from 'commander';

export function addResultsCommands(_program: Command): void {}
