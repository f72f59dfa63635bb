// What the services that drive an agent's command line have in common.
import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type ExecuteReply, IDENTITY_CHANGED } from '../../schemas/calls.js';
import type { Controls, Requirements } from '../../schemas/controls.js';
import { EvalmeshError, refuse } from '../../schemas/errors.js';
import { digestJson, type JsonObject } from '../../schemas/json.js';
import { pinFile, readCredentials } from '../command/program.js';
import { type ProcessOptions, runProcess } from '../resources/process.js';
import { createPrivateDirectory, unpackWorkspace } from '../resources/workspace.js';
import { checkRequirements } from '../sdk/preflight.js';
import { resourcePath } from '../sdk/resources.js';
import { createMask, createReplyMask } from './mask.js';
import type { AgentOptions } from './options.js';
import { credentialsIn } from './secrets.js';

/** An agent's events repeat every tool's output, and some agents send one for each token. */
const MAX_EVENT_BYTES = 128 * 1024 * 1024;

export interface Trial {
  /** Holds the other directories. */
  root: string;
  home: string;
  temporary: string;
  work: string;
  run(options: Omit<ProcessOptions, 'workingDirectory'>): ReturnType<typeof runProcess>;
}

export interface Installation {
  /** Their contents go into the fingerprint, and a call fails once one of them has changed. */
  files: string[];
  /** Answers `--version`. */
  executablePath: string;
  secrets: string[];
}

export async function createAgent(options: AgentOptions, { files, executablePath, secrets }: Installation) {
  const credentials = readCredentials(options.credentials);
  const environment = { PATH: process.env.PATH, ...options.environment, ...credentials };
  const known = [
    ...secrets,
    ...Object.values(credentials),
    ...credentialsIn({ ...options.environment, ...credentials }),
  ];
  const mask = createMask(known);
  const maskReply = createReplyMask(known);
  const pinned = files.map(pinFile);

  const probe = await inPrivateDirectories(environment, undefined, (trial) =>
    trial.run({ executablePath, arguments: ['--version'], environment: {}, timeoutMs: 60_000 }),
  );
  if (probe.outcome !== 'completed')
    refuse([], mask(`${executablePath} --version failed: ${probe.message}\n${probe.stderr}`.trim()));

  const facets: JsonObject = {
    agentVersion: probe.stdout.trim(),
    files: pinned.map(({ digest }) => digest),
    environment: digestJson(options.environment ?? {}),
    credentials: Object.keys(credentials).sort(),
    ...(options.readable && { readable: digestJson(options.readable) }),
    ...(options.baseUrl && { endpoint: digestJson(options.baseUrl) }),
  };
  return {
    facets,
    preflight: (requirements: Requirements) => checkRequirements(requirements, { env: environment }),
    async trial<Reply extends ExecuteReply>(
      controls: Controls | undefined,
      work: (trial: Trial) => Promise<Reply>,
    ) {
      const changed = pinned.find((file) => file.hasChanged());
      if (changed) {
        const message = `${changed.path} has changed since the service started; restart it with a new version`;
        return { failure: { code: IDENTITY_CHANGED, message } };
      }
      try {
        const reply = await inPrivateDirectories(environment, controls?.workspace?.digest, work);
        if (reply.failure?.message) reply.failure.message = mask(reply.failure.message);
        return maskReply(reply);
      } catch (error) {
        if (!(error instanceof EvalmeshError)) throw error;
        return { failure: { code: error.code, message: error.message } };
      }
    },
  };
}

/** The user's settings, skills and history live in their home, so a trial gets an empty one. */
async function inPrivateDirectories<T>(
  environment: ProcessOptions['environment'],
  workspace: string | undefined,
  use: (trial: Trial) => Promise<T>,
): Promise<T> {
  const root = await createPrivateDirectory();
  try {
    const [home, temporary, work] = [
      join(root.path, 'home'),
      join(root.path, 'tmp'),
      join(root.path, 'work'),
    ];
    await Promise.all([home, temporary, work].map((path) => mkdir(path)));
    if (workspace) await unpackWorkspace(await readFile(resourcePath(workspace)), work);
    return await use({
      root: root.path,
      home,
      temporary,
      work,
      run: (options) =>
        runProcess({
          maxOutputBytes: MAX_EVENT_BYTES,
          ...options,
          workingDirectory: work,
          environment: { ...environment, HOME: home, TMPDIR: temporary, ...options.environment },
        }),
    });
  } finally {
    await root.remove();
  }
}
