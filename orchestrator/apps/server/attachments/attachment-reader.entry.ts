// Reads the contract and files of one request with the CLI's readers, and ends when the server lets go of it.
import { mkdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { formatSize, MAX_REQUEST_BYTES, textSize } from '../../../../proto/wire/limits.js';
import { InputError, refuse } from '../../../../schemas/errors.js';
import type { AttachedFile } from '../../../platform/api/file-reader.js';
import { loadContract } from '../../files/contract.js';
import { hideAllBut, layOut } from './folder.js';
import type { Order, Reply } from './messages.js';

/** The files of one request could otherwise unpack to 15 GB of the server's disk. */
const MAX_DATASET_BYTES = 2 ** 30;

const root = process.cwd();
const send = (reply: Reply) => process.send?.(reply);
const uploads = new Map<string, (digest: string) => void>();
let locate = (error: unknown) => error;

function upload(file: string): Promise<string> {
  send({ upload: file });
  return new Promise((resolve) => uploads.set(file, resolve));
}

function sendRefusal(error: unknown): void {
  if (!(error instanceof InputError)) throw error;
  send({ refusal: { issues: error.issues, code: error.code } });
}

async function read(files: AttachedFile[]): Promise<void> {
  const { contractFile, shorten, reword } = layOut(root, files);
  const reworded = (error: unknown) =>
    error instanceof InputError ? new InputError(error.issues.map(reword), error.code) : error;
  const loaded = await loadContract(contractFile, upload, { maxDatasetBytes: MAX_DATASET_BYTES }).catch(
    (error) => {
      throw reworded(error);
    },
  );
  locate = (error) => reworded(loaded.locate(error));
  const { contract, ignoredColumns, leftOut } = loaded;
  // A small file can unpack, or be named by many variants, and the server's own heap is not to hold the result.
  if (textSize([contract, ignoredColumns]) > MAX_REQUEST_BYTES)
    refuse(
      [],
      `the contract and the files that are read into it hold over ${formatSize(MAX_REQUEST_BYTES)}; move samples to a dataset's file, and data to a workspace`,
      'too-large',
    );
  send({ read: { contractJson: JSON.stringify(contract), ignoredColumns, leftOut: leftOut.map(shorten) } });
}

hideAllBut(root);
mkdirSync(tmpdir());
process.on('message', (order: Order) => {
  if ('files' in order) read(order.files).catch(sendRefusal);
  else if ('uploaded' in order) uploads.get(order.uploaded)?.(order.digest);
  else sendRefusal(locate(new InputError(order.refusal.issues, order.refusal.code)));
});
// The files hold gold, and the server has died without removing them.
process.on('disconnect', () => {
  rmSync(root, { recursive: true, force: true });
  process.exit();
});
