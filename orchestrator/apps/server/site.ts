import { type ApiOptions, serveApi } from '../../platform/api/server.js';
import type { Orchestrator } from '../../platform/runs/orchestrator.js';
import { serveConsole } from './console.js';
import { exportRun } from './exporter.js';

/** The API and the console, on one port. */
export function serveSite(orchestrator: Orchestrator, options: Omit<ApiOptions, 'exportRun' | 'servePages'>) {
  return serveApi(orchestrator, { ...options, exportRun, servePages: serveConsole });
}
