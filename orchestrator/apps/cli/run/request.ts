import { existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Client } from '@connectrpc/connect';
import { RunService } from '../../../../proto/gen/evalmesh/v1/run_service_pb.js';
import { InputError, refuse } from '../../../../schemas/errors.js';
import { fromApiError } from '../../client/errors.js';
import { uploadFile } from '../../client/upload.js';
import { type LoadedContract, loadContract } from '../../files/contract.js';
import type { Document } from '../../files/document.js';
import type { Connection } from '../connect.js';
import { DEFAULT_DATA_DIR, serverOf } from '../target.js';
import { note } from '../terminal.js';
import { findBaseline } from './baseline.js';
import type { Session, SessionOptions } from './session.js';

export interface ContractOptions extends SessionOptions {
  from?: string[];
  fresh?: string[];
  retryFailed?: boolean;
  limit?: number;
  cohort?: string[];
  variant?: string[];
  baseline?: string | false;
  publicKey?: string[];
  json?: boolean;
  /** Stands for the contract's file. */
  contractDocument?: Document;
}

interface Request {
  contractJson: string;
  reuse?: { runId: string; moreRunIds: string[]; depth?: string; fresh?: string[] };
  partial: { limit?: number; cohortIds?: string[]; variantIds?: string[] };
  baseline?: { runId?: string; fresh?: string[] };
}

/** Uploads a contract's files and sends it. A refusal comes back with the user's own file and line. */
export async function sendContract<T>(
  file: string,
  {
    from: [runId, ...moreRunIds] = [],
    fresh,
    retryFailed,
    limit,
    cohort,
    variant,
    baseline,
    publicKey,
    services,
    contractDocument,
    ...target
  }: ContractOptions,
  session: Session,
  send: (runs: Client<typeof RunService>, request: Request) => Promise<T>,
): Promise<T & Pick<LoadedContract, 'ignoredColumns'>> {
  if ((retryFailed || (fresh && !baseline)) && runId === undefined)
    refuse(
      [],
      `${retryFailed ? '--retry-failed' : '--fresh'} needs --from, with the run whose calls to repeat`,
    );
  let connecting: Promise<Connection> | undefined;
  async function client(gold: string[]) {
    connecting = session.connect(gold);
    return (await connecting).client(RunService);
  }
  const upload = async (path: string, gold: string[]) => uploadFile(await client(gold), path);
  const otherGold = [target.dataDir ?? DEFAULT_DATA_DIR, DEFAULT_DATA_DIR];
  if (baseline && statSync(baseline, { throwIfNoEntry: false })?.isFile()) otherGold.push(baseline);
  const { contract, ignoredColumns, gold, leftOut, locate } = await loadContract(file, upload, {
    otherGold,
    given: contractDocument,
  }).catch(async (error) => {
    // A service that cannot be reached is not the contract's fault, so its own error comes first.
    await connecting;
    throw error;
  });
  if (leftOut.length > 0)
    note(
      `Left out of the workspace or artifact, since they may hold gold answers or secrets: ${leftOut.join(', ')}`,
    );
  const runs = await client(gold);
  const reuse =
    runId === undefined
      ? undefined
      : { runId, moreRunIds, fresh, depth: retryFailed ? 'failed-calls' : undefined };
  const request = {
    contractJson: JSON.stringify(contract),
    reuse,
    partial: { limit, cohortIds: cohort, variantIds: variant },
    baseline:
      baseline === undefined
        ? undefined
        : {
            runId: baseline
              ? await findBaseline(await session.connect(gold), baseline, publicKey)
              : undefined,
            fresh: runId === undefined ? fresh : undefined,
          },
  };
  const reply = await send(runs, request).catch((caught) => {
    const error = fromApiError(caught);
    throw locate(services || serverOf(target) ? error : suggestServicesFile(error, file));
  });
  return { ...reply, ignoredColumns };
}

/** The usual cause of an unknown service is a forgotten `--services`. */
function suggestServicesFile(error: unknown, contractFile: string): unknown {
  const file = join(dirname(contractFile), 'services.yaml');
  if (!(error instanceof InputError) || !existsSync(file)) return error;
  const issues = error.issues.map((issue) =>
    issue.reasonCode === 'unknown-service'
      ? { ...issue, message: `${issue.message}. If it is in ${file}, add --services ${file}` }
      : issue,
  );
  return new InputError(issues, error.code);
}
