// The fake MCP server: the few methods that listing and calling tools need.
import type { MockPlan } from '../../../schemas/controls.js';
import { isObject, type JsonObject } from '../../../schemas/json.js';
import type { Interception } from './intercept.js';
import { canonicalToolName } from './match.js';

/** Offers the tools that belong to no server, such as `Bash`. */
export const PLAIN_SERVER = 'evalmesh-mocks';
const PROTOCOL_VERSIONS = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05'];

/** For each server to fake, the tools that it lists, with the name that each is matched under. */
export function mockedServers(plan: MockPlan): Map<string, Map<string, string>> {
  const servers = new Map([[PLAIN_SERVER, new Map<string, string>()]]);
  for (const { tool } of plan.rules) {
    if (tool === '*') continue;
    const [, server = PLAIN_SERVER, name = tool] = /^(.+?)\.(.+)$/.exec(canonicalToolName(tool)) ?? [];
    servers.set(server, (servers.get(server) ?? new Map()).set(name, tool));
  }
  return servers;
}

/** Returns a function from one JSON-RPC message to its response, if it needs one. */
export function createMcpServer(
  server: string,
  tools: readonly string[],
  callTool: (name: string, input: JsonObject) => Interception,
): (line: string) => JsonObject | undefined {
  const failure = (code: number, message: string) => ({ error: { code, message } });

  function answer(method: unknown, { protocolVersion, name, arguments: input = {} }: JsonObject): JsonObject {
    switch (method) {
      case 'initialize': {
        const agreed = PROTOCOL_VERSIONS.find((version) => version === protocolVersion);
        const about = { capabilities: { tools: {} }, serverInfo: { name: server, version: '1' } };
        return { result: { protocolVersion: agreed ?? String(PROTOCOL_VERSIONS[0]), ...about } };
      }
      case 'ping':
        return { result: {} };
      case 'tools/list':
        return {
          result: { tools: tools.map((name) => ({ name, inputSchema: { type: 'object' } })) },
        };
      case 'tools/call': {
        if (typeof name !== 'string' || !isObject(input))
          return failure(-32602, 'A call needs a name, and arguments that are an object');
        const outcome = callTool(name, input);
        // There is no real tool behind this server to pass a call on to.
        const text = outcome.decision === 'mock' ? outcome.reply : `No mock matches this call to ${name}`;
        return { result: { content: [{ type: 'text', text }], isError: outcome.decision !== 'mock' } };
      }
      default:
        return failure(-32601, 'Method not found');
    }
  }

  return (line) => {
    let id: JsonObject[string] = null;
    try {
      const message = JSON.parse(line);
      if (message.id === undefined) return undefined;
      id = message.id;
      return { jsonrpc: '2.0', id, ...answer(message.method, message.params ?? {}) };
    } catch {
      const fault =
        id === null ? failure(-32700, 'Parse error') : failure(-32603, 'The mock counters are damaged');
      return { jsonrpc: '2.0', id, ...fault };
    }
  };
}
