// `mock-tools DIRECTORY SERVER` is a fake MCP server on stdio.
// `mock-tools DIRECTORY` is a hook: it reads one `{tool, input}` and prints what to do with that call.
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { isObject } from '../../../schemas/json.js';
import { intercept, readMocks } from './intercept.js';
import { createMcpServer, mockedServers, PLAIN_SERVER } from './mcp-server.js';

const [directory = '', server] = process.argv.slice(2);
const plan = readMocks(directory);

if (server) {
  const tools = mockedServers(plan).get(server) ?? new Map<string, string>();
  const fullName = (name: string) =>
    tools.get(name) ?? (server === PLAIN_SERVER ? name : `${server}.${name}`);
  const respond = createMcpServer(server, [...tools.keys()], (name, input) =>
    intercept(directory, plan, fullName(name), input),
  );
  for await (const line of createInterface({ input: process.stdin })) {
    const response = respond(line);
    if (response) console.log(JSON.stringify(response));
  }
} else {
  const call = await json(process.stdin).catch(() => undefined);
  if (isObject(call) && typeof call.tool === 'string' && isObject(call.input)) {
    console.log(JSON.stringify(intercept(directory, plan, call.tool, call.input)));
  } else {
    console.error('The mock hook needs {"tool": "NAME", "input": {...}} on stdin');
    process.exitCode = 2;
  }
}
