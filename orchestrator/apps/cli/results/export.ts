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
  return withResults(options, (results, connection) => {
    async function* read(): AsyncGenerator<string> {
      if (format === 'html')
        yield* (await import('../view/export-html.js')).exportHtml(connection, runId, { gold });
      else for await (const { text } of results.exportRun({ runId, format, gold })) yield text;
    }
    async function* shown(): AsyncGenerator<string> {
      for await (const text of read()) yield printableLines(text);
    }
    return writeOutput(isShown ? shown() : read(), options);
  });
}
