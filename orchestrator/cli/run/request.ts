import type { Client } from '@connectrpc/connect';
import { RunService } from '../../../proto/gen/evalmesh/v1/run_service_pb.js';
import { refuse } from '../../../schemas/errors.js';
import { fromApiError } from '../../client/errors.js';
import { uploadFile } from '../../client/upload.js';
import { loadContract } from '../../files/contract.js';
import type { Session, SessionOptions } from './session.js';

export interface ContractOptions extends SessionOptions {
  from?: string;
  retryFailed?: boolean;
  json?: boolean;
}

interface Request {
  contractJson: string;
  reuse?: { runId: string; depth?: string };
}

/** Uploads a contract's files and sends it. A refusal comes back with the user's own file and line. */
export async function sendContract<T>(
  file: string,
  { from, retryFailed }: ContractOptions,
  session: Session,
  send: (runs: Client<typeof RunService>, request: Request) => Promise<T>,
): Promise<T> {
  if (retryFailed && from === undefined)
    refuse([], '--retry-failed needs --from, with the run whose calls to repeat');
  const client = async () => (await session.connect()).client(RunService);
  const { contract, locate } = await loadContract(file, async (path) => uploadFile(await client(), path));
  const runs = await client();
  const reuse =
    from === undefined ? undefined : { runId: from, depth: retryFailed ? 'failed-calls' : undefined };
  return send(runs, { contractJson: JSON.stringify(contract), reuse }).catch((error) => {
    throw locate(fromApiError(error));
  });
}
