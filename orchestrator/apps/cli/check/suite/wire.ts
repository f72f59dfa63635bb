// Whether the service speaks the protocol.
import { create } from '@bufbuild/protobuf';
import { IdentitySchema } from '../../../../../proto/gen/evalmesh/v1/call_pb.js';
import { EvaluatorService } from '../../../../../proto/gen/evalmesh/v1/evaluator_service_pb.js';
import { ExecutorService } from '../../../../../proto/gen/evalmesh/v1/executor_service_pb.js';
import { JudgeService } from '../../../../../proto/gen/evalmesh/v1/judge_service_pb.js';
import { type Failure, IDENTITY_CHANGED } from '../../../../../schemas/calls.js';
import { digestJson, type Json } from '../../../../../schemas/json.js';
import { identityDigest } from '../../../../../schemas/service.js';
import { checkMetric } from '../../../../core/plan/metrics.js';
import { checkSchema } from '../../../../core/scoring/criteria/user-schema.js';
import { Connection } from '../../../../proxies/connection.js';
import { toEvaluateRequest, toExecuteRequest, toInvokeRequest } from '../../../../proxies/messages.js';
import { type Finding, failed, type MaybeFinding, passed, untested } from './finding.js';
import { TEXT, toEvaluateCall, toJudgeCall } from './questions.js';
import { explain, type Subject } from './subject.js';

const REPLY_INSTEAD = 'Catch errors in the handler, and answer 200 with {"failure": {"code": "..."}}.';

/** The failures that come from the wire, and not from a service's own judgement of a call. */
const WIRE_FIXES = new Map([
  ['invalid-reply', 'Reply with the fields that the protos name. A field named *Json holds JSON text.'],
  ['output-not-json', 'Encode the value as JSON text, even a string: "outputJson": "\\"Lima\\"".'],
  ['transport-error', `${REPLY_INSTEAD} Count Content-Length in bytes.`],
  ['rpc-error', REPLY_INSTEAD],
  ['unimplemented', 'Serve every RPC that its kind and its capabilities need.'],
  ['unavailable', 'Keep the service running; its log may say why it stopped.'],
  ['unauthenticated', 'Pass its token with --token-ref.'],
  ['timeout', 'Answer sooner, or raise --timeout-ms.'],
  [IDENTITY_CHANGED, 'Have Describe give the same reply every time, and accept calls that expect it.'],
]);

export function wireFault(failure: Failure | undefined): MaybeFinding {
  const fix = failure && WIRE_FIXES.get(failure.code);
  return fix ? failed(`A call failed with ${explain(failure)}.`, fix) : undefined;
}

/** Why a call that a check needed gave it nothing to look at. */
export function obstacle(failure: Failure): Finding {
  return (
    wireFault(failure) ??
    untested(`A call failed with ${explain(failure)}.`, 'Check again once its calls succeed.')
  );
}

export async function checkDescription(subject: Subject): Promise<Finding> {
  const { schemas = {}, metrics = [] } = subject.descriptor;
  for (const [name, schema] of Object.entries(schemas)) {
    try {
      checkSchema(JSON.stringify(schema));
    } catch (error) {
      return failed(`Its ${name} schema is not valid: ${(error as Error).message}.`, 'Write it in draft-07.');
    }
  }
  try {
    for (const metric of metrics) checkMetric(metric, []);
  } catch (error) {
    return failed(`A run would be refused: ${(error as Error).message}.`, 'Correct the metric in Describe.');
  }
  return withConnection(subject, ({ digest }) =>
    digest === identityDigest(subject.descriptor)
      ? passed('It is valid, and the same each time.')
      : failed(
          'Two calls to Describe gave different replies.',
          'Leave times, counters and random values out of it.',
        ),
  );
}

/** Tries inputs until one succeeds, and keeps that one for the other checks. */
export async function checkCall(subject: Subject, inputs: Json[], isGiven: boolean): Promise<Finding> {
  const advice = `If it needs a particular call, pass --input, --config${subject.kind === 'judge' ? ' or --model' : ''}.`;
  const failures: Failure[] = [];
  for (const input of inputs) {
    const { failure, durationMs } = await subject.ask({ input });
    if (!failure) {
      subject.question.input = input;
      return passed(`It answered in ${Math.round(durationMs)} ms.`);
    }
    failures.push(failure);
    if (failure.code === 'timeout') break;
  }
  const [first] = failures;
  if (!first) return untested('No made-up call fits its schemas.', advice);
  const fault = failures.map(wireFault).find(Boolean);
  if (fault) return { ...fault, fix: isGiven ? fault.fix : `${fault.fix} ${advice}` };
  if (isGiven)
    return failed(`It refused the call with ${explain(first)}.`, 'Correct the call or the service.');
  return untested(`It refused a made-up call, in good form, with ${explain(first)}.`, advice);
}

export async function checkUnicode(subject: Subject): Promise<Finding> {
  const text = 'größe 答案 😀';
  const { input } = subject.question;
  const canCarryIt = input === TEXT || subject.kind === 'judge';
  const { failure } = await subject.ask({ sampleId: text, input: canCarryIt ? `${TEXT} ${text}` : input });
  if (!failure) return passed('It answered a call with text beyond ASCII.');
  const fault = wireFault(failure);
  return fault
    ? { ...fault, fix: 'Read and write UTF-8, and count Content-Length in bytes.' }
    : obstacle(failure);
}

/** A service that offers the stream promises this, and runs then stop watching it for a swap. */
export function checkIdentity(subject: Subject): Promise<MaybeFinding> {
  return withConnection(subject, async (connection) => {
    if (!connection.enforcesIdentity) return undefined;
    const { registryId, version } = subject.descriptor;
    const other = create(IdentitySchema, { registryId, version, digest: digestJson('another build') });
    const call = subject.executeCall();
    const { execute, openSession } = ExecutorService.method;
    const trial = toExecuteRequest(call, other);
    const send = {
      executor: () =>
        subject.capabilities.protocol === 'session'
          ? connection.unary(openSession, create(openSession.input, { trial }), call)
          : connection.call(execute, trial, call),
      evaluator: () =>
        connection.call(
          EvaluatorService.method.evaluate,
          toEvaluateRequest(toEvaluateCall(subject.question, call), other),
          call,
        ),
      judge: () =>
        connection.call(
          JudgeService.method.invoke,
          toInvokeRequest(toJudgeCall(subject.question, call), other),
          call,
        ),
    };
    const { failure } = await send[subject.kind]();
    if (failure?.code === IDENTITY_CHANGED)
      return passed('It refused a call that was meant for another build.');
    return failed(
      'It declares "multiplex", and took a call that was meant for another build.',
      `Fail with "${IDENTITY_CHANGED}" when expectedIdentity.digest is not its own, or do not declare "multiplex".`,
    );
  });
}

async function withConnection<T>(
  { address, kind }: Subject,
  use: (connection: Connection) => T | Promise<T>,
) {
  const connection = await Connection.open(address, kind);
  try {
    return await use(connection);
  } finally {
    connection.close();
  }
}
