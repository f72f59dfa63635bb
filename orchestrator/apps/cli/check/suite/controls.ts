// Whether an executor honours the controls that it declares, as far as its replies and requests show.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Header } from 'tar';
import { digestBytes } from '../../../../../schemas/json.js';
import type { ToolCall } from '../../../../../schemas/trace.js';
import { createMcpServer } from '../../../../../services/resources/mocks/mcp-server.js';
import { failed, type MaybeFinding, passed, untested } from './finding.js';
import { traces } from './replies.js';
import { type Answer, contentOf, explain, type Subject, succeeded, times } from './subject.js';

const NO_TOOLS = untested(
  'No trace shows a tool call.',
  'Pass an --input that makes it call a tool, and send a trace.',
);

const toolCallsOf = ({ trace }: Answer): ToolCall[] => (traces.is(trace) ? trace.toolCalls : []);
const usesTools = ({ successes }: Subject) => successes.some((answer) => toolCallsOf(answer).length > 0);

export async function checkWorkspace(subject: Subject): Promise<MaybeFinding> {
  if (!subject.capabilities.workspace) return undefined;
  // One empty file, under a name that no cache has seen.
  const archive = Buffer.alloc(3 * 512);
  new Header({ path: `check-${randomUUID()}.txt`, type: 'File', mode: 0o644, size: 0 }).encode(archive);
  const digest = digestBytes(archive);
  const question = { controls: { workspace: { digest } } };
  subject.archives.set(digest, archive);
  const first = await subject.ask(question);
  const fix =
    'Fail with "resource-missing" until PutResource brings the archive, or do not declare "workspace".';
  if (subject.archives.delete(digest)) return failed('It never asked for the archive of its workspace.', fix);
  if (first.failure) return failed(`A trial in a workspace failed with ${explain(first.failure)}.`, fix);
  if (subject.capabilities.determinism !== 'deterministic')
    return passed('It fetched the archive and ran. Whether each trial has its own copy cannot be seen.');
  subject.archives.set(digest, archive);
  if (contentOf(succeeded(await subject.ask(question))) === contentOf(first))
    return passed('It fetched the archive, and two trials in it answered alike.');
  return failed(
    'A second trial in the same workspace answered differently.',
    'Unpack a fresh copy for each trial.',
  );
}

export async function checkToolPolicy(subject: Subject): Promise<MaybeFinding> {
  if (!subject.capabilities.toolPolicy) return undefined;
  if (!usesTools(subject)) return NO_TOOLS;
  const answers = await subject.askEach(times(2, () => ({ controls: { allowedTools: [] } })));
  const call = answers.flatMap(toolCallsOf).find(({ success }) => success);
  if (!call) return passed('With no tool allowed, it used none.');
  return failed(
    `With no tool allowed, it used "${call.tool}".`,
    'Enforce allowedTools, or do not declare "toolPolicy".',
  );
}

export async function checkMocks(subject: Subject): Promise<MaybeFinding> {
  if (!subject.capabilities.mockInterception) return undefined;
  const reply = `mocked-${randomUUID()}`;
  const controls = { mockInterception: { strict: true, rules: [{ tool: '*', replies: [reply] }] } };
  const answers = await subject.askEach(times(2, () => ({ controls })));
  const calls = answers.flatMap(toolCallsOf);
  if (calls.length === 0) return NO_TOOLS;
  const real = calls.find(({ output }) => !JSON.stringify(output).includes(reply));
  if (real)
    return failed(
      `With every tool mocked, "${real.tool}" gave another reply.`,
      'Answer from the mocks before a tool runs, or do not declare "mockInterception".',
    );
  if (answers.some(({ trace }) => traces.is(trace) && !trace.mockStats))
    return untested('Its tools are mocked, but mock_hit has nothing to read.', 'Add mockStats to the trace.');
  const isCounted = (answer: Answer) =>
    traces.is(answer.trace) && (answer.trace.mockStats?.perMock['*:1'] ?? 0) === toolCallsOf(answer).length;
  if (answers.every(isCounted)) return passed('Each tool call got the mocked reply, and was counted.');
  return failed(
    'Its mockStats do not count the mocked calls.',
    'Report perMock in the trace, from 0 in each attempt.',
  );
}

export async function checkMcp(subject: Subject): Promise<MaybeFinding> {
  if (!subject.capabilities.mcp) return undefined;
  if (!/^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(subject.address.url).hostname))
    return untested('It could not reach a test server on this machine.', 'Check it from its own machine.');
  const path = `/${randomUUID()}`;
  const respond = createMcpServer('check', [], () => ({ decision: 'deny' }));
  let wasContacted = false;
  const server = createServer(async (request, response) => {
    wasContacted ||= request.url === path;
    if (request.method !== 'POST') return response.writeHead(405).end();
    const reply = respond(await text(request).catch(() => ''));
    response.writeHead(reply ? 200 : 202, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`;
    const answer = await subject.ask({
      controls: { mcpConfig: { mcpServers: { check: { type: 'http', url } } } },
    });
    if (wasContacted) return passed('It connected to the server in its MCP configuration.');
    succeeded(answer);
    return failed(
      'It never connected to the HTTP server in its MCP configuration.',
      'Apply mcpConfig, or do not declare "mcp". If it runs in a container or has only stdio, pass --skip mcp.',
    );
  } finally {
    server.close().closeAllConnections();
  }
}
