import { mkdtemp, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { MockPlan } from '../../../schemas/controls.js';
import type { JsonObject } from '../../../schemas/json.js';
import { readMockStats, writeMocks } from './intercept.js';
import { mockedServers } from './mcp-server.js';

export interface MockLease {
  /** Tells a script where the hook and the fake MCP servers are. */
  environment: Record<string, string>;
  readStats(): JsonObject;
}

const findEntry = () => createRequire(import.meta.url).resolve('#entry/mock-tools');

/** What a program must be able to read to run the hook and the fake servers. */
export const mockToolsFiles = () => [process.execPath, dirname(findEntry())];

/** Sets up mocks with fresh counters, in a new directory under `parent`. */
export async function leaseMocks(plan: MockPlan, parent: string): Promise<MockLease> {
  const directory = await mkdtemp(join(parent, 'mocks-'));
  const entry = findEntry();
  const [hook, config] = [join(directory, 'hook'), join(directory, 'mcp.json')];
  const mcpServers = Object.fromEntries(
    [...mockedServers(plan).keys()].map((name) => [
      name,
      { command: process.execPath, args: [entry, directory, name] },
    ]),
  );
  const words = [process.execPath, entry, directory].map((word) => `'${word.replaceAll("'", "'\\''")}'`);
  await writeMocks(directory, plan);
  await writeFile(config, JSON.stringify({ mcpServers }));
  await writeFile(hook, `#!/bin/sh\nexec ${words.join(' ')}\n`, { mode: 0o700 });
  return {
    environment: { EVALMESH_MOCK_HOOK: hook, OMK_MOCK_MCP_CONFIG_FILE: config },
    readStats: () => readMockStats(directory, plan),
  };
}
