import { randomUUID } from 'node:crypto';
import { activeTraceparent } from '../../../proto/wire/trace-context.js';
import { EvalmeshError, refuse } from '../../../schemas/errors.js';
import type { ReuseDepth } from '../../../schemas/event.js';
import { canonicalJson } from '../../../schemas/json.js';
import { type Plan, Selection, Tags } from '../../../schemas/plan.js';
import type { SealedRecord } from '../../../schemas/record.js';
import { createValidator } from '../../../schemas/validate.js';
import { assertKnown, InvariantError } from '../../core/plan/checks.js';
import { type Sealed, type SealOptions, sealPlan } from '../../core/plan/seal.js';
import { type EvidenceStore, eachSample, type Samples } from '../../core/ports.js';
import { surveyRun } from '../../core/reuse/build-on.js';
import type { Survey } from '../../core/reuse/survey.js';
import { runPlan } from '../../core/run/run.js';
import type { RunOptions } from '../../core/run/state.js';
import { systemRuntime } from '../../platform/runtime/runtime.js';
import { traceRun } from '../../platform/tracing/trace-run.js';
import { type Declaration, toContract } from './declaration.js';
import type { HeldRun } from './result.js';
import { type EvaluationResult, type ExecutedEvaluation, toExecuted, toResult } from './result.js';
import type { Earlier, ReuseOptions } from './sources.js';
import { openAsBaseline, openSources } from './sources.js';

const OPTIONS = [
  'runId',
  'signal',
  'eventWriter',
  'onEvent',
  'eventBufferCapacity',
  'evidence',
  'runtime',
  'summaries',
  'annotations',
  'extensions',
] as const;

/** `evidence` defaults to memory, `runId` to a random id, and `runtime` to the system's clock. */
export type EvaluationRunOptions = Partial<Pick<RunOptions, (typeof OPTIONS)[number]>> &
  ReuseOptions & {
    /** They are saved with the result. */
    tags?: Tags;
  };

/** What a plan takes beside its declaration. */
export interface PlanOptions {
  /** Makes a partial run, which gives no verdict. */
  partial?: Selection;
  /** An earlier result whose outputs become the control, or false to run without the decision that needs one. */
  baseline?: Earlier | false;
  /** The evaluators to call again on the baseline's outputs. */
  rescore?: string[];
}

const selections = createValidator(Selection);
const tagShape = createValidator(Tags);

export interface PreparedEvaluation {
  plan: Plan;
  planDigest: string;
  /** With every default filled in. */
  policy: Plan['policy'];
  /** The calls that a run would make. */
  work: Plan['work'];
  /** The calls that a run would take from earlier results, and those that it would make. */
  countCalls(options?: ReuseOptions): Promise<Pick<Survey, 'variants' | 'scoring'>>;
  run(options?: EvaluationRunOptions): Promise<EvaluationResult>;
}

/** The observer threw. The run itself was not affected, and its result is here. */
export class EvaluationEventConsumptionError extends EvalmeshError {
  override name = 'EvaluationEventConsumptionError';

  constructor(readonly runResult: EvaluationResult) {
    super('EVAL_RUNTIME_EVENT_OBSERVER_FAILED', 'The onEvent observer failed; the result is in runResult.');
  }
}

export async function seal(
  declaration: Declaration,
  { baseline, rescore, partial, executeOnly }: PlanOptions & Pick<SealOptions, 'executeOnly'> = {},
): Promise<Sealed> {
  const { contract, samples, resolve, locate } = toContract(declaration);
  if (contract.labels)
    refuse(
      ['labels'],
      'are kept with a stored run; save this result, and add them with "evalmesh run --from"',
    );
  return sealPlan(contract, {
    samples,
    resolve,
    runtime: systemRuntime,
    executeOnly,
    partial: partial && selections.parse(partial, ['partial']),
    baseline: baseline && (await openAsBaseline(baseline, contract, rescore)),
  }).catch((error) => {
    throw locate(error);
  });
}

export async function run(
  own: Sealed,
  { from, retryFailed, fresh, tags, ...options }: EvaluationRunOptions = {},
  { depth, executeOnly }: { depth?: ReuseDepth; executeOnly?: boolean } = {},
): Promise<HeldRun> {
  for (const name of Object.keys(options))
    assertKnown(name, [...OPTIONS, 'from', 'retryFailed', 'fresh', 'tags'], 'option', [name]);
  const kept = tags && { ...tagShape.parse(tags, ['tags']) };
  const { runId = randomUUID(), runtime = systemRuntime, evidence = memoryEvidence() } = options;
  const { sealed, reused } = await openSources(own, { from, retryFailed, fresh }, depth);
  const outcome = await traceRun({ sealed, runId, traceparent: activeTraceparent() }, (tracer) =>
    runPlan(sealed, { ...options, runId, runtime, evidence, reused, executeOnly, tracer }),
  );
  if (outcome.suspended) throw new InvariantError('a run that nobody can suspend was suspended');
  const { plan } = sealed;
  const samples = linesOf(sealed.samples);
  const source: HeldRun = {
    plan,
    report: outcome.report,
    tags: kept,
    samples,
    records: () => evidence.read(),
  };
  if (outcome.observerFailed) throw new EvaluationEventConsumptionError(toResult(source));
  return source;
}

/** Fills in and seals every default, without calling anything. */
export async function prepareEvaluation(
  declaration: Declaration,
  { partial, baseline, rescore }: PlanOptions = {},
): Promise<PreparedEvaluation> {
  const sealed = await seal(declaration, { partial, baseline, rescore });
  const { plan, planDigest } = sealed;
  return {
    plan,
    planDigest,
    policy: plan.policy,
    work: plan.work,
    async countCalls(options = {}) {
      const { sealed: built, reused } = await openSources(sealed, options);
      const { variants, scoring } = await surveyRun(built, reused, { runtime: systemRuntime });
      return { variants, scoring };
    },
    run: async (options) => toResult(await run(sealed, options)),
  };
}

export async function evaluate(
  declaration: Declaration,
  { partial, baseline, rescore, ...options }: EvaluationRunOptions & PlanOptions = {},
): Promise<EvaluationResult> {
  return (await prepareEvaluation(declaration, { partial, baseline, rescore })).run(options);
}

/** Calls the executors and nothing else. */
export async function executeEvaluation(
  declaration: Declaration,
  { partial, baseline, ...options }: EvaluationRunOptions & PlanOptions = {},
): Promise<ExecutedEvaluation> {
  return toExecuted(
    await run(await seal(declaration, { partial, baseline, executeOnly: true }), options, {
      executeOnly: true,
    }),
    'runtime',
  );
}

const linesOf = (samples: Samples) =>
  async function* () {
    for (const [sample] of eachSample(samples)) yield canonicalJson(sample);
  };

function memoryEvidence(): EvidenceStore {
  const batches: (readonly SealedRecord[])[] = [];
  return { append: (records) => void batches.push(records), read: () => batches };
}
