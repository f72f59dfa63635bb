import type { ConnectRouter } from '@connectrpc/connect';
import type { Orchestrator } from '../runs/orchestrator.js';

export function addRegistryRoutes(_router: ConnectRouter, _orchestrator: Orchestrator): void {}
