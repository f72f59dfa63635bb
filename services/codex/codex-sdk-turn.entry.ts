// Runs one turn through the Codex SDK, whose URL is the argument, and prints its events as Codex would.
import { json } from 'node:stream/consumers';
import type { CodexTurn } from './drivers.js';

const { prompt, model, tables, settings, outputSchema } = (await json(process.stdin)) as CodexTurn;
const { Codex } = await import(String(process.argv[2]));
try {
  const thread = new Codex({ config: settings, configOverrides: tables }).startThread({
    model,
    skipGitRepoCheck: true,
  });
  const { events } = await thread.runStreamed(prompt, { outputSchema: outputSchema?.value });
  for await (const event of events) console.log(JSON.stringify(event));
} catch (error) {
  console.error(String(error));
  process.exitCode = 1;
}
