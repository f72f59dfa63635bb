// `mock-tools DIRECTORY SERVER` is a fake MCP server on stdio.
// `mock-tools DIRECTORY` is a hook: it reads one `{tool, input}` and prints what to do with that call.
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { isObject } from '../../../schemas/json.js';
import { intercept, readMocks } from './intercept.js';
import { createMcpServer } from './mcp-server.js';

const [directory = '', server] = process.argv.slice(2);

if (server) {
  const respond = createMcpServer(directory, server);
  for await (const line of createInterface({ input: process.stdin })) {
    const response = respond(line);
    if (response) console.log(JSON.stringify(response));
  }
} else {
  const call = await json(process.stdin).catch(() => undefined);
  if (isObject(call) && typeof call.tool === 'string' && isObject(call.input)) {
    console.log(JSON.stringify(intercept(directory, readMocks(directory), call.tool, call.input)));
  } else {
    console.error('The mock hook needs {"tool": "NAME", "input": {...}} on stdin');
    process.exitCode = 2;
  }
}
