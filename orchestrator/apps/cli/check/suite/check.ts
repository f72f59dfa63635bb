// The conformance suite: tests whatever serves at an address, against the wire and its own declarations.

import { type Address, parseAddress } from '../../../../../registry/address.js';
import { refuse } from '../../../../../schemas/errors.js';
import { isObject, type Json } from '../../../../../schemas/json.js';
import { type ServiceKind, serviceKey } from '../../../../../schemas/service.js';
import { suggest } from '../../../../../schemas/validate.js';
import { CallError } from '../../../../proxies/call-error.js';
import { type Described, describe } from '../../../../proxies/describe.js';
import { checkMcp, checkMocks, checkToolPolicy, checkWorkspace } from './controls.js';
import { type Finding, type MaybeFinding, untested } from './finding.js';
import { checkArtifactKinds, checkInputKinds } from './inputs.js';
import { checkCancellation, checkConcurrency } from './load.js';
import { INPUTS, madeUpBindings } from './questions.js';
import { checkDeterminism, checkSeeds } from './repeatability.js';
import {
  checkClassification,
  checkCost,
  checkResults,
  checkSchemas,
  checkTrace,
  checkUsage,
  checkVerdicts,
  fits,
} from './replies.js';
import { checkSessions } from './sessions.js';
import { CallFailed, Subject } from './subject.js';
import { checkCall, checkDescription, checkIdentity, checkUnicode, obstacle } from './wire.js';

export interface CheckOptions {
  /** An executor's input, an evaluator's bindings, or the answer for a judge to grade. */
  input?: Json;
  config?: Json;
  model?: string;
  /** Default: every kind that the address serves. */
  kind?: ServiceKind;
  skip?: readonly string[];
  /** For each call. Default 60 s. */
  timeoutMs?: number;
}

export interface ServiceReport {
  kind: ServiceKind;
  service: string;
  protocol: Described['protocol'];
  /** `inconclusive`: no call succeeded, so what it declares is still unproven. */
  status: 'passed' | 'failed' | 'inconclusive';
  callCount: number;
  findings: (Finding & { check: string })[];
}

/** Each needs a call that succeeds. Those that only look at earlier replies come last. */
const CHECKS: Record<string, (subject: Subject) => MaybeFinding | Promise<MaybeFinding>> = {
  unicode: checkUnicode,
  identity: checkIdentity,
  inputKinds: checkInputKinds,
  artifactKinds: checkArtifactKinds,
  determinism: checkDeterminism,
  seedControl: checkSeeds,
  sessions: checkSessions,
  workspace: checkWorkspace,
  toolPolicy: checkToolPolicy,
  mockInterception: checkMocks,
  mcp: checkMcp,
  maxInFlight: checkConcurrency,
  cancellation: checkCancellation,
  results: checkResults,
  verdicts: checkVerdicts,
  usage: checkUsage,
  providerCost: checkCost,
  trace: checkTrace,
  schemas: checkSchemas,
  outputClassification: checkClassification,
};

export async function checkAddress(
  given: string | Address,
  options: CheckOptions = {},
): Promise<ServiceReport[]> {
  const unknown = options.skip?.find((name) => !Object.hasOwn(CHECKS, name));
  if (unknown) refuse(['--skip'], `"${unknown}" is not a check; ${suggest(unknown, Object.keys(CHECKS))}`);
  const address = parseAddress(given);
  const served = await describe(address);
  const chosen = served.filter(({ kind }) => kind === (options.kind ?? kind));
  if (chosen.length === 0)
    refuse(['--kind'], `${address.url} serves only: ${served.map(({ kind }) => kind).join(', ')}`);
  const reports = [];
  for (const described of chosen) reports.push(await checkService(address, described, options));
  return reports;
}

async function checkService(
  address: Address,
  described: Described,
  options: CheckOptions,
): Promise<ServiceReport> {
  const { kind, descriptor, protocol } = described;
  const { config = {}, model = 'default', skip = [], timeoutMs = 60_000 } = options;
  const question = { input: null, config, model, sampleId: 'check' };
  const subject = new Subject(described, address, question, timeoutMs);
  const findings: ServiceReport['findings'] = [];

  async function run(check: string, test: () => MaybeFinding | Promise<MaybeFinding>): Promise<MaybeFinding> {
    let finding: MaybeFinding;
    try {
      finding = skip.includes(check) ? untested('It was skipped.') : await test();
    } catch (error) {
      if (!(error instanceof CallFailed || error instanceof CallError)) throw error;
      finding = obstacle(error.failure);
    }
    if (finding) findings.push({ check, ...finding });
    return finding;
  }

  try {
    if ((await run('describe', () => checkDescription(subject)))?.status === 'passed')
      await run('call', () => checkCall(subject, inputsFor(described, options), options.input !== undefined));
    if (subject.successes.length === 0)
      await run('the rest', () => untested('They need a call that succeeds.'));
    else for (const [name, check] of Object.entries(CHECKS)) await run(name, () => check(subject));
  } finally {
    subject.close();
  }

  const { maxInFlight: _, ...claims } = subject.capabilities;
  const isUnproven = subject.successes.length === 0 && Object.keys(claims).length > 0;
  const hasFailed = findings.some(({ status }) => status === 'failed');
  const status = hasFailed ? 'failed' : isUnproven ? 'inconclusive' : 'passed';
  return { kind, service: serviceKey(descriptor), protocol, status, callCount: subject.callCount, findings };
}

/** The inputs to try, in order. A run never sends what breaks a declared schema, so neither do we. */
function inputsFor({ kind, descriptor }: Described, { input, config }: CheckOptions): Json[] {
  const { schemas = {}, capabilities } = descriptor;
  if (config !== undefined && !fits(schemas.config, config))
    refuse(['--config'], `does not fit the service's schema, ${JSON.stringify(schemas.config)}`);
  if (input !== undefined && !fits(schemas.input, input))
    refuse(['--input'], `does not fit the service's schema, ${JSON.stringify(schemas.input)}`);
  if (input !== undefined && kind === 'evaluator' && !isObject(input))
    refuse(
      ['--input'],
      `must be an evaluator's bindings, such as ${JSON.stringify(madeUpBindings(descriptor))}`,
    );
  if (input !== undefined && typeof input !== 'string' && String(capabilities?.inputKinds) === 'text')
    refuse(['--input'], `reads as JSON, and the service takes only text; write it as '"text"'`);
  if (!fits(schemas.config, config ?? {})) return [];
  if (input !== undefined) return [input];
  if (kind !== 'executor') return [kind === 'judge' ? '4' : madeUpBindings(descriptor)];
  const inputKinds: (keyof typeof INPUTS)[] = capabilities?.inputKinds ?? ['text', 'json'];
  const examples = [schemas.input?.examples ?? []].flat().slice(0, 1);
  return [...examples, ...inputKinds.map((kind) => INPUTS[kind])].filter((input) =>
    fits(schemas.input, input),
  );
}
