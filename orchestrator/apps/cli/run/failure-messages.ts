import { ResultService } from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { CallRecord } from '../../../../schemas/record.js';
import type { FailureGroup, Report } from '../../../../schemas/report.js';
import type { Connection } from '../connect.js';

const TIMEOUT_MS = 3000;

/** What the service itself said of a failure's example. It counts as gold, so not everyone gets it. */
export async function findFailureMessage(
  { client }: Connection,
  { runId }: Report,
  { stage, variantId, code, exampleSampleId: sampleId }: FailureGroup,
): Promise<string | undefined> {
  const sample = await client(ResultService)
    .getSample({ runId, sampleId }, { timeoutMs: TIMEOUT_MS })
    .catch(() => undefined);
  const errors = (sample?.trials ?? [])
    .filter((trial) => trial.variantId === variantId)
    .flatMap(({ executionJson, callsJson }) => (stage === 'execution' ? (executionJson ?? []) : callsJson))
    .flatMap((json) => (JSON.parse(json) as CallRecord).attempts.flatMap(({ error }) => error ?? []));
  const isOwn = (error: { code: string }) => error.code === code || code === 'judge-provider-failure';
  return errors.find((error) => isOwn(error) && error.message)?.message;
}
