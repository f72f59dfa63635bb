import { type DescMessage, type JsonObject, type MessageShape, toJson } from '@bufbuild/protobuf';
import type { Client } from '@connectrpc/connect';
import { ResultService } from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import { RunService } from '../../../../proto/gen/evalmesh/v1/run_service_pb.js';
import type { Plan } from '../../../../schemas/plan.js';
import type { Connection } from '../connect.js';
import { withSession } from '../run/session.js';
import type { TargetOptions } from '../target.js';
import { printJson } from '../terminal.js';

export interface ResultOptions extends TargetOptions {
  json?: boolean;
}

export function withResults<T>(
  options: TargetOptions,
  body: (results: Client<typeof ResultService>, connection: Connection) => Promise<T>,
): Promise<T> {
  return withSession(options, async (session) => {
    const connection = await session.connect();
    return body(connection.client(ResultService), connection);
  });
}

/** It says how the run's metrics are written. */
export async function planOf(connection: Connection, runId: string): Promise<Plan> {
  return JSON.parse((await connection.client(RunService).getRun({ runId })).planJson);
}

export function asJson<Desc extends DescMessage>(schema: Desc, message: MessageShape<Desc>): JsonObject {
  return toJson(schema, message, { alwaysEmitImplicit: true }) as JsonObject;
}

export function printMessage<Desc extends DescMessage>(schema: Desc, message: MessageShape<Desc>): void {
  printJson(asJson(schema, message));
}

export function printBlocks(blocks: (string | false | undefined)[]): void {
  console.log(blocks.filter(Boolean).join('\n\n'));
}
