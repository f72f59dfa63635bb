import { createReadStream } from 'node:fs';
import type { Client } from '@connectrpc/connect';
import type { RunService } from '../../../proto/gen/evalmesh/v1/run_service_pb.js';

/** Streams a file to the orchestrator, and returns the digest by which a contract can name it. */
export async function uploadFile(runs: Client<typeof RunService>, path: string): Promise<string> {
  async function* requests() {
    for await (const chunk of createReadStream(path, { highWaterMark: 512 * 1024 })) yield { chunk };
  }
  return (await runs.uploadBlob(requests())).digest;
}
