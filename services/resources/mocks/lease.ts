import { mkdtemp, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { MockPlan } from '../../../schemas/controls.js';
import type { MockStats } from '../../../schemas/trace.js';
import { readMockStats, writeMocks } from './intercept.js';
import { readOwnCounts, writeManifest } from './manifest.js';
import { mockedServers } from './mcp-server.js';

export interface MockLease {
  /** Tells a script where the mocks, the hook and the fake MCP servers are. */
  environment: Record<string, string>;
  /** Absent if neither the script nor our tools keep count. */
  readStats(): MockStats | undefined;
}

const findEntry = () => createRequire(import.meta.url).resolve('#entry/mock-tools');

/** What a program must be able to read to run the hook and the fake servers. */
export const mockToolsFiles = () => [process.execPath, dirname(findEntry())];

/** Sets up mocks with fresh counters, in a new directory under `parent`. */
export async function leaseMocks(plan: MockPlan, parent: string, hasTools = true): Promise<MockLease> {
  const directory = await mkdtemp(join(parent, 'mocks-'));
  return {
    environment: {
      OMK_MOCKS_FILE: await writeManifest(directory, plan),
      ...(hasTools && (await writeTools(directory, plan))),
    },
    readStats() {
      const own = readOwnCounts(directory);
      if (!hasTools) return own;
      const total = readMockStats(directory, plan);
      if (!own) return total;
      for (const [key, hits] of Object.entries(own.perMock))
        total.perMock[key] = (total.perMock[key] ?? 0) + hits;
      return { ...total, hits: total.hits + own.hits, misses: total.misses + own.misses };
    },
  };
}

async function writeTools(directory: string, plan: MockPlan) {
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
  return { EVALMESH_MOCK_HOOK: hook, OMK_MOCK_MCP_CONFIG_FILE: config };
}
