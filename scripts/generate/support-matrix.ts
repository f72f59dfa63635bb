// Writes the support matrix into docs/ready-made-services.md from what the services declare.
import { readFileSync, writeFileSync } from 'node:fs';
import type { Capabilities } from '../../schemas/service.js';
import { CATALOG, findReadyMade } from '../../services/catalog.js';
import { capabilities as codex } from '../../services/codex/executor.js';
import { capabilities as codexJudge } from '../../services/codex/judge.js';
import { capabilities as dsh } from '../../services/dsh/executor.js';
import { table } from './markdown.js';

const PAGE = 'docs/ready-made-services.md';

/** Creating a service connects to nothing and runs nothing. */
async function declared(name: string, options: object): Promise<Capabilities> {
  return (await findReadyMade(name).create(options, { baseDirectory: process.cwd() })).capabilities ?? {};
}

const model = { baseUrl: 'http://localhost' };
const prices = { model: { input: 1, output: 1 } };
const endpoint = { endpoint: 'http://localhost' };
const program = { executablePath: process.execPath };

/** For each service, what it declares by default, and then with every option that adds a capability. */
const SERVICES: Record<string, Capabilities[]> = {
  openai: [await declared('openai', model), await declared('openai', { ...model, prices })],
  'openai-judge': [
    await declared('openai-judge', model),
    await declared('openai-judge', { ...model, prices }),
  ],
  http: [
    await declared('http', endpoint),
    await declared('http', { ...endpoint, trace: '', usage: { inputTokens: '', outputTokens: '' }, prices }),
  ],
  command: [
    await declared('command', program),
    await declared('command', {
      ...program,
      capabilities: { trace: 'optional', workspace: true, mockInterception: 'pre-tool-call' },
    }),
  ],
  'script-judge': [await declared('script-judge', program)],
  // These cannot be created without their optional packages.
  codex: [codex],
  'codex-sdk': [codex],
  'codex-judge': [codexJudge],
  dsh: [dsh],
};

const takes = (kind: 'text' | 'json' | 'messages') => (can: Capabilities) =>
  can.inputKinds?.includes(kind) ?? true;
const COLUMNS: Record<string, (can: Capabilities) => unknown> = {
  Text: takes('text'),
  JSON: takes('json'),
  Messages: takes('messages'),
  Trace: (can) => can.trace && can.trace !== 'unsupported',
  Tokens: (can) => can.usage !== 'unsupported',
  Cost: (can) => can.providerCost !== 'unsupported',
  Mocks: (can) => can.mockInterception,
  Workspace: (can) => can.workspace,
};

function rowOf(name: string): string[] {
  const [byDefault, atMost = byDefault] = SERVICES[name] ?? [];
  if (!byDefault || !atMost) throw new Error(`${name} is missing from the support matrix`);
  const cells = Object.entries(COLUMNS).map(([column, has]) => {
    if (name.endsWith('-judge') && column !== 'Tokens' && column !== 'Cost') return '';
    return has(byDefault) ? 'yes' : has(atMost) ? 'option' : 'no';
  });
  return [`\`${name}\``, ...cells, String(byDefault.maxInFlight ?? 1)];
}

const headings = ['Service', ...Object.keys(COLUMNS), 'Calls at a time'];

const marked = /(?<=<!-- support matrix -->\n).*(?=<!-- end of support matrix -->)/s;
const page = readFileSync(PAGE, 'utf8');
if (!marked.test(page)) throw new Error(`${PAGE} has lost the comments around its support matrix`);
writeFileSync(PAGE, page.replace(marked, `${table(headings, [...CATALOG.keys()].map(rowOf))}\n`));
