// `/evalmesh eval`: serves this dsh as an executor and a judge for as long as one run takes.
import { refuse } from '../../../schemas/errors.js';
import type { Setting } from './agents.js';
import type { Agent, CommandResult, Context, Selection } from './api.js';
import { serveToCli, startCli } from './cli.js';
import { createHostServices } from './services.js';

export async function evaluate(
  setting: Omit<Setting, 'selection'>,
  words: string[],
  signal: AbortSignal,
): Promise<CommandResult> {
  const selection = await selectionOf(setting.host, setting.caller);
  const services = await createHostServices({ ...setting, selection }, signal);
  const { url, tokenRef, env, close } = await serveToCli([services.executor, services.judge]);
  try {
    const flags = ['--url', url, '--token-ref', tokenRef, '--session-model', selection.model];
    const cli = startCli(
      ['hosted', 'eval', ...flags, ...words],
      setting.caller.session.header.cwd ?? '.',
      signal,
      env,
    );
    cli.once('message', services.hide);
    const { exitCode, stdout, stderr } = await cli;
    const text = [
      `Provider ${selection.provider}, session model ${selection.model}`,
      services.warning,
      stderr,
      stdout,
    ];
    // A regression is a result too. These are a refused contract, a failed run and an interrupted one.
    const kind = exitCode === 0 || exitCode === 1 || exitCode === 3 ? 'success' : 'error';
    return { kind, text: text.filter(Boolean).join('\n') };
  } finally {
    await close();
    await services.close();
  }
}

/** The web app keeps the model that the user picked to itself. Elsewhere it is the agent's own. */
async function selectionOf(host: Context, caller: Agent): Promise<Selection> {
  const asked = await host
    .get('apiProxy')
    ?.sessions.models({ rpcId: 'evalmesh', payload: { sessionId: caller.id } });
  const { provider, model, reasoningEffort } = asked?.result.value?.current ?? caller.options;
  if (!provider || !model) refuse([], 'This session has no model; choose one first');
  return { provider, model, ...(reasoningEffort && { reasoningEffort }) };
}
