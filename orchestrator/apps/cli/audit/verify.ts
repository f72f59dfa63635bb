import { createReadStream } from 'node:fs';
import { AuditService } from '../../../../proto/gen/evalmesh/v1/audit_service_pb.js';
import { EvalmeshError, refuse } from '../../../../schemas/errors.js';
import type { Verification } from '../../../store/verify.js';
import { withClient } from '../connect.js';
import type { TargetOptions } from '../target.js';
import { paint, printJson } from '../terminal.js';

interface VerifyOptions extends TargetOptions {
  archive?: string;
  publicKey?: string[];
  json?: boolean;
}

const GOLD = { checked: 'checked', erased: 'erased', 'not-included': 'not included' };

export async function verify(runId: string | undefined, options: VerifyOptions): Promise<number> {
  const { archive, publicKey, json } = options;
  const result = await (archive === undefined
    ? verifyStored(runId, options)
    : verifyFile(archive, publicKey, runId));
  if (json) printJson(result);
  else console.log(formatVerification(result));
  return result.verified ? 0 : 1;
}

function formatVerification(result: Verification): string {
  const { runId, fault, frames, events, records, gold, erasure, receipt, runStatus, reused = [] } = result;
  if (fault || !receipt) {
    return `${paint('NOT VERIFIED', 'red')} ${paint(runId && `run ${runId}`)}\n  ${paint(`${fault?.place}: ${fault?.reason}`)}`;
  }
  const evidence = erasure
    ? `erased by ${erasure.actor} at ${erasure.time}`
    : gold === 'checked'
      ? `${records} ${records === 1 ? 'record' : 'records'} checked`
      : GOLD[gold];
  const lines = [
    `journal   ${events} events in ${frames} frames, unbroken`,
    `evidence  ${evidence}`,
    ...reused.map(
      (each) => `reused    the ${each.stage} of run ${each.runId}, whose evidence is ${GOLD[each.gold]}`,
    ),
    `plan      ${receipt.planDigest}`,
    `report    ${receipt.reportDigest ?? 'none'}`,
    `receipt   signed for tenant ${receipt.tenant} by key ${receipt.keyId}`,
  ];
  return [
    `${paint('VERIFIED', 'green')} ${paint(`run ${runId} (${runStatus})`)}`,
    ...lines.map((line) => `  ${paint(line)}`),
  ].join('\n');
}

async function verifyStored(runId: string | undefined, options: VerifyOptions): Promise<Verification> {
  if (runId === undefined) refuse([], 'name a run, or give --archive FILE');
  if (options.publicKey)
    refuse([], '--public-key goes with --archive; a stored run is checked against the keys directory');
  return JSON.parse(
    (await withClient(AuditService, options, (audit) => audit.verifyRun({ runId }))).verificationJson,
  );
}

async function verifyFile(archive: string, keyFiles?: string[], runId?: string): Promise<Verification> {
  if (!keyFiles) refuse([], '--archive needs --public-key FILE; "evalmesh audit public-keys" prints one');
  const [{ verifyArchive }, { readKeys }] = await Promise.all([
    import('../../../store/archive.js'),
    import('../../../store/keyring.js'),
  ]);
  let result: Verification;
  try {
    const keys = keyFiles.flatMap(readKeys);
    result = await verifyArchive(createReadStream(archive, { highWaterMark: 2 ** 20 }), keys);
  } catch (error) {
    if (error instanceof EvalmeshError) refuse([], error.message);
    const { syscall, path = archive, code } = error as NodeJS.ErrnoException;
    if (syscall) refuse([], `cannot read ${path} (${code}); check the path`);
    throw error;
  }
  if (result.verified && runId !== undefined && result.runId !== runId)
    refuse([], `${archive} holds run ${result.runId}, and not ${runId}`);
  return result;
}
