// `/evalmesh observe`: a finished session becomes a run of one trial, which the console shows.
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import type { Executor } from '../../../schemas/calls.js';
import { refuse } from '../../../schemas/errors.js';
import { digestJson, tryParseJson } from '../../../schemas/json.js';
import { textAt } from '../../common/model.js';
import { createPrivateDirectory } from '../../resources/workspace.js';
import { ROOT_SESSION, Transcript, textIn } from '../transcript.js';
import type { Context, SessionEvent } from './api.js';
import { serveToCli, startCli } from './cli.js';
import { findGap, type Log, readSession } from './sessions.js';

const LISTED = 20;
const DEFAULT_PORT = '7799';

export function createObserver(host: Context, port: number | undefined, unloaded: AbortSignal) {
  // Apart from any project's runs: the link is kept in dsh's log, and its key must open no gold.
  const dataDir = resolve(process.env.DSH_HOME || join(homedir(), '.dsh'), 'evalmesh');
  const store = () =>
    host.get('sessionPersistence') ??
    refuse([], 'This profile keeps no sessions; add a session persistence plugin');
  let viewer: { link: Promise<string>; ended: Promise<unknown> } | undefined;

  function startViewer() {
    const cli = startCli(
      ['hosted', 'view', dataDir, String(port ?? (process.env.OMK_REPORT_PORT || DEFAULT_PORT))],
      dataDir,
      unloaded,
    );
    const ended = cli.finally(() => (viewer = undefined));
    const printed = once(createInterface(cli.stdout), 'line').then(([line]) => String(line));
    const failed = ended.then(({ stderr }) =>
      refuse([], `The console did not start; if its port is taken, set the plugin's consolePort\n${stderr}`),
    );
    return { link: Promise.race([printed, failed]), ended };
  }

  return {
    async list(current: string, signal: AbortSignal): Promise<string> {
      const roots = (await store().listSnapshots(signal))
        .map(({ header }) => header)
        .filter(({ id, origin }) => id !== current && origin !== 'subagent')
        .sort((a, b) => b.createdAt - a.createdAt);
      const lines: string[] = [];
      for (const { id, createdAt } of roots) {
        // One that dsh cannot read is not finished either. Opening it says why.
        const read = await store()
          .inspect(id, signal)
          .catch(() => signal.throwIfAborted());
        if (!read || findGap(read.events)) continue;
        const start = requestIn(read.events).replace(/\s+/g, ' ').slice(0, 60);
        if (lines.push(`${id}  ${new Date(createdAt).toISOString().slice(0, 16)}Z  ${start}`) === LISTED)
          break;
      }
      if (lines.length === 0) return 'No other session has finished.';
      return ['Finished sessions, newest first. Open one with /evalmesh observe SESSION', ...lines].join(
        '\n',
      );
    },

    async open(id: string, signal: AbortSignal): Promise<string> {
      const logs = await readSession(store(), id, signal);
      mkdirSync(dataDir, { recursive: true, mode: 0o700 });
      const run = await record(id, logs, dataDir, signal);
      viewer ??= startViewer();
      const link = new URL(await viewer.link);
      link.pathname = '/samples';
      link.search = String(new URLSearchParams({ run, sample: id }));
      return `The trace of ${id}:\n${link}`;
    },

    closed: () => viewer?.ended,
  };
}

const isFromUser = ({ type, data }: SessionEvent) =>
  type === 'user/message' && textAt(data, '/source/kind') === 'user';
const requestIn = (events: readonly SessionEvent[]) => textIn(events.find(isFromUser)?.data, '/content');

/** Returns the run's id, which is that of its content, so that a session is stored once. */
async function record(id: string, logs: Log[], dataDir: string, signal: AbortSignal): Promise<string> {
  const transcript = new Transcript();
  // A forked sub-agent starts with a copy of its parent's events.
  for (const [at, { header, events }] of logs.entries())
    for (const event of events.slice(at === 0 ? 0 : header.seedLength))
      if (at === 0 && isFromUser(event)) transcript.addRequest(textIn(event.data, '/content'));
      else transcript.add(at === 0 ? ROOT_SESSION : header.id, event);
  const reply = transcript.toReply();
  const content = digestJson([id, JSON.stringify(reply)]);
  const runId = `dsh-${content.slice(-24)}`;
  const executor: Executor = {
    registryId: 'executor:dsh-session',
    version: '1',
    capabilities: { trace: 'required' },
    fingerprintFacets: { content },
    execute: () => reply,
  };
  const contract = {
    contractId: 'dsh-sessions',
    dataset: { samples: [{ sampleId: id, input: requestIn(logs[0]?.events ?? []) }] },
    variants: [{ variantId: 'session', executor: 'dsh-session' }],
    evaluators: [{ evaluatorKind: 'measure', measure: 'tokens' }],
  };
  const [directory, { url, tokenRef, env, close }] = await Promise.all([
    createPrivateDirectory(),
    serveToCli(executor),
  ]);
  try {
    await writeFile(join(directory.path, 'contract.json'), JSON.stringify(contract));
    await writeFile(join(directory.path, 'services.json'), JSON.stringify({ services: [{ url, tokenRef }] }));
    const flags = [
      '--services',
      'services.json',
      '--data-dir',
      dataDir,
      '--run-id',
      runId,

      '--json',
    ];
    const { stdout, stderr } = await startCli(
      ['run', 'contract.json', ...flags],
      directory.path,
      signal,
      env,
    );
    // The exit code would also tell of a session whose last turn failed, which has a trace all the same.
    if (textAt(tryParseJson(stdout), '/status') !== 'completed')
      refuse([], `The session could not be stored\n${stderr}`);
    return runId;
  } finally {
    await Promise.all([close(), directory.remove()]);
  }
}
