import { randomBytes, timingSafeEqual } from 'node:crypto';
import { closeOnSignal } from '../../../../proto/wire/shutdown.js';
import { digestBytes } from '../../../../schemas/json.js';
import { LOCAL_PRINCIPAL } from '../../../platform/api/caller.js';
import { StoredRun } from '../../../platform/runs/documents.js';
import { openStore } from '../../../store/store.js';
import { pathTo } from '../../console/paths.js';
import { openLocalApi } from '../../server/local.js';
import { serveSite } from '../../server/site.js';
import { assertServerUrl } from '../connect.js';
import { DEFAULT_DATA_DIR, serverOf, type TargetOptions } from '../target.js';
import { note } from '../terminal.js';
import { openInBrowser, openPrivately } from './browser.js';

export interface ViewOptions extends TargetOptions {
  port?: number;
  open: boolean;
}

export async function view(runId: string | undefined, options: ViewOptions): Promise<void> {
  const path = runId === undefined ? '' : pathTo('run', { run: runId });
  const server = serverOf(options);
  if (server === undefined) return viewLocal(runId, path, options);
  assertServerUrl(server);
  const { href } = new URL(path, server.replace(/\/*$/, '/'));
  console.log(href);
  if (options.open) openInBrowser(href);
}

/** Any user of this machine, and any web page, can reach loopback. Only the link's holder has the key. */
async function viewLocal(runId: string | undefined, path: string, options: ViewOptions): Promise<void> {
  const { dataDir = DEFAULT_DATA_DIR, port = 0, open } = options;
  const key = randomBytes(32).toString('base64url');
  const fingerprint = (text: string | null) => Buffer.from(digestBytes(text ?? ''));
  const authenticate = async (headers: Headers) =>
    timingSafeEqual(fingerprint(headers.get('authorization')), fingerprint(`Bearer ${key}`))
      ? LOCAL_PRINCIPAL
      : undefined;

  const store = await openStore({ dataDir, onNotice: note });
  const local = await openLocalApi(store);
  try {
    if (runId !== undefined) await StoredRun.open(store, { tenant: LOCAL_PRINCIPAL.tenant, runId });
    const listener = await serveSite(local.orchestrator, { port, authenticate });
    closeOnSignal(() => listener.close(0).then(local.close));
    const link = `${listener.url}/${path}#key=${key}`;
    console.log(link);
    note(`This link opens the runs in ${dataDir}, gold included, until you press Ctrl-C.`);
    if (open) openPrivately(link);
  } catch (error) {
    await local.close();
    throw error;
  }
}
