// One attempt's mocks, kept in a directory that all of the attempt's processes share.
import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { MockPlan } from '../../../schemas/controls.js';
import type { JsonObject } from '../../../schemas/json.js';
import type { MockStats } from '../../../schemas/trace.js';
import { increment, readCount } from './counter.js';
import { matchesRule } from './match.js';

export type Interception = { decision: 'mock'; reply: string } | { decision: 'deny' | 'pass' };

export async function writeMocks(directory: string, plan: MockPlan): Promise<void> {
  const counters = ['misses', ...plan.rules.map((_, index) => `hits-${index}`)];
  for (const name of counters) await writeFile(join(directory, name), '');
  await writeFile(join(directory, 'plan.json'), JSON.stringify(plan));
}

export function readMocks(directory: string): MockPlan {
  return JSON.parse(readFileSync(join(directory, 'plan.json'), 'utf8'));
}

export function intercept(directory: string, plan: MockPlan, tool: string, input: JsonObject): Interception {
  for (const [index, rule] of plan.rules.entries()) {
    if (!matchesRule(rule, tool, input)) continue;
    const hit = increment(join(directory, `hits-${index}`));
    return { decision: 'mock', reply: replyText(rule.replies[Math.min(hit, rule.replies.length - 1)]) };
  }
  increment(join(directory, 'misses'));
  return { decision: plan.strict ? 'deny' : 'pass' };
}

export function replyText(reply: unknown): string {
  return typeof reply === 'string' ? reply : JSON.stringify(reply);
}

/** A trace's `mockStats`. The key of a rule is `Tool:N`, counting from 1 among the rules of that tool. */
export function readMockStats(directory: string, plan: MockPlan): MockStats {
  const seen = new Map<string, number>();
  const perMock: Record<string, number> = {};
  let hits = 0;
  for (const [index, { tool }] of plan.rules.entries()) {
    seen.set(tool, (seen.get(tool) ?? 0) + 1);
    const count = readCount(join(directory, `hits-${index}`));
    perMock[`${tool}:${seen.get(tool)}`] = count;
    hits += count;
  }
  return { hits, misses: readCount(join(directory, 'misses')), perMock };
}
