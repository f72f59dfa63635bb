import { type OutputOptions, writeOutput } from '../output.js';
import type { TargetOptions } from '../target.js';
import { printableLines } from '../terminal.js';
import { withResults } from './client.js';

export function exportRun(
  runId: string,
  options: TargetOptions & OutputOptions & { format: string },
): Promise<void> {
  const { format, gold, output } = options;
  // A file gets the text as it is, but a terminal would obey what a model wrote.
  const isShown = output === undefined && process.stdout.isTTY;
  return withResults(options, (results) => {
    async function* parts() {
      for await (const { text } of results.exportRun({ runId, format, gold }))
        yield isShown ? printableLines(text) : text;
    }
    return writeOutput(parts(), options);
  });
}
