import { type ApiOptions, serveApi } from '../../platform/api/server.js';
import type { Orchestrator } from '../../platform/runs/orchestrator.js';
import { readAttachments } from './attachments/read-attachments.js';
import { serveConsole } from './console.js';
import { exportRun } from './exporter.js';

/** The API and the console, on one port. */
export function serveSite(
  orchestrator: Orchestrator,
  options: Omit<ApiOptions, 'exportRun' | 'readFiles' | 'servePages'>,
) {
  return serveApi(orchestrator, {
    ...options,
    exportRun,
    readFiles: readAttachments,
    servePages: serveConsole,
  });
}
