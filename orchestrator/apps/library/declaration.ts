import type { Evaluator, Executor, Judge, Service, ServicesByKind } from '../../../schemas/calls.js';
import type { Contract, Dataset, SimulatedUser, Variant } from '../../../schemas/contract.js';
import { type Path, refuse } from '../../../schemas/errors.js';
import { canonicalJson, type Json } from '../../../schemas/json.js';
import type { Sample } from '../../../schemas/sample.js';
import { type ServiceKind, type ServiceRef, serviceKey } from '../../../schemas/service.js';
import type {
  Matrix,
  WrittenEvaluator,
  WrittenMember,
  WrittenVariant,
} from '../../../schemas/written-contract.js';
import { type Expanded, expandContract } from '../../core/plan/expand.js';
import type { ResolveService, Samples } from '../../core/ports.js';
import { guardService } from './in-process.js';

type SpecOf<Kind> = Extract<WrittenEvaluator, { evaluatorKind: Kind }>;
type Member = Omit<WrittenMember, 'judge'> & { judge: Judge; config?: Json };

export type EvaluatorDeclaration =
  | Exclude<
      WrittenEvaluator,
      { evaluatorKind: 'custom' | 'rubric-judge' | 'rag' | 'pairwise-judge' | 'criteria' }
    >
  | (Omit<SpecOf<'custom'>, 'implementation'> & { implementation: Evaluator; config?: Json })
  | (Omit<SpecOf<'rubric-judge'>, 'judges'> & { judges: Member[] })
  | (Omit<SpecOf<'rag'>, 'judges'> & { judges: Member[] })
  | (Omit<SpecOf<'pairwise-judge'>, 'judges'> & { judges: Member[] })
  | (Omit<SpecOf<'criteria'>, 'judges'> & { judges?: Member[] });

export interface VariantDeclaration
  extends Pick<WrittenVariant, 'variantId' | 'artifact' | 'prompt' | 'template' | 'model'> {
  execution: Omit<Variant, 'variantId' | 'artifact' | 'template' | 'executor' | 'recorded'> & {
    executor: Executor;
    config?: Json;
  };
}

/** A variant whose outputs the samples hold. */
export type RecordedDeclaration = Required<Pick<WrittenVariant, 'variantId' | 'recorded'>> & {
  execution?: undefined;
};

/** A contract with objects where a contract has references. */
export interface Declaration
  extends Partial<Omit<Contract, 'dataset' | 'variants' | 'simulatedUser' | 'evaluators' | 'labels'>> {
  dataset: Pick<Dataset, 'datasetId' | 'requires' | 'analysisCohorts' | 'annotations'> & {
    version?: string;
    samples: readonly Sample[];
  };
  variants?: (VariantDeclaration | RecordedDeclaration)[];
  matrix?: Omit<Matrix, 'executor' | 'prompts'> & {
    executor: Executor;
    config?: Json;
    prompts?: Record<string, string>;
  };
  simulatedUser?: Omit<SimulatedUser, 'judge'> & { judge: Judge; config?: Json };
  evaluators?: EvaluatorDeclaration[];
  /** The evaluators that `custom` assertions name. */
  assertionEvaluators?: Evaluator[];
}

const METHODS = { executor: ['execute', 'openSession'], evaluator: ['evaluate'], judge: ['invoke'] };

export function toContract(declaration: Declaration): Expanded & {
  samples: Samples;
  resolve: ResolveService;
} {
  const {
    dataset,
    variants,
    matrix,
    simulatedUser,
    evaluators,
    assertionEvaluators = [],
    ...rest
  } = declaration;
  if (!Array.isArray(dataset?.samples)) refuse(['dataset', 'samples'], 'must be a list of samples');
  if (!Array.isArray(variants ?? (matrix && []))) refuse(['variants'], 'must be a list of variants');
  const services: { [Kind in ServiceKind]: Map<string, ServicesByKind[Kind]> } = {
    executor: new Map(),
    evaluator: new Map(),
    judge: new Map(),
  };

  function refer<Kind extends ServiceKind>(
    kind: Kind,
    service: ServicesByKind[Kind] | undefined,
    config: Json | undefined,
    path: Path,
  ): ServiceRef {
    const code = kind === 'executor' ? 'EVAL_RUNTIME_EXECUTOR_INVALID' : 'EVAL_RUNTIME_EVALUATOR_INVALID';
    const method = METHODS[kind][service?.capabilities?.protocol === 'session' ? 1 : 0] ?? '';
    if (!service || typeof Reflect.get(service, method) !== 'function')
      refuse(path, `must be an object with the method "${method}"`, 'invalid-value', code);
    const key = serviceKey(service);
    if ((services[kind].get(key) ?? service) !== service)
      refuse(
        path,
        `is a second object named ${key}; reuse the first, or give it another version`,
        'duplicate-id',
        code,
      );
    services[kind].set(key, service);
    return { registryId: service.registryId, version: service.version, config };
  }

  const toSpec = (declared: EvaluatorDeclaration, index: number): unknown => {
    const path = ['evaluators', index];
    if (declared.evaluatorKind === 'custom') {
      const { config, ...spec } = declared;
      return {
        ...spec,
        implementation: refer('evaluator', spec.implementation, config, [...path, 'implementation']),
      };
    }
    if (!('judges' in declared)) return declared;
    const judges = declared.judges?.map(({ config, ...member }, at) => ({
      ...member,
      judge: refer('judge', member.judge, config, [...path, 'judges', at, 'judge']),
    }));
    return { ...declared, judges };
  };
  for (const [index, evaluator] of assertionEvaluators.entries())
    refer('evaluator', evaluator, undefined, ['assertionEvaluators', index]);

  const toMatrix = ({ executor, config, ...fields }: NonNullable<typeof matrix>) => ({
    ...fields,
    executor: refer('executor', executor, config, ['matrix', 'executor']),
  });

  const toUser = ({ judge, config, ...fields }: NonNullable<typeof simulatedUser>) => ({
    ...fields,
    judge: refer('judge', judge, config, ['simulatedUser', 'judge']),
  });

  const expanded = expandContract({
    contractId: dataset.datasetId,
    version: '1',
    ...rest,
    dataset: { version: '1', ...dataset, samples: undefined },
    variants: variants?.map(({ execution, ...variant }, index) => {
      if ('recorded' in variant && !execution) return variant;
      const { executor, config, ...conditions } = execution ?? {};
      return {
        ...variant,
        ...conditions,
        executor: refer('executor', executor, config, ['variants', index, 'execution', 'executor']),
      };
    }),
    matrix: matrix && toMatrix(matrix),
    simulatedUser: simulatedUser && toUser(simulatedUser),
    evaluators: evaluators?.map(toSpec),
  });
  const guarded = new Map<Service, Service>();
  const resolve: ResolveService = (kind, ref, path) => {
    const service =
      services[kind].get(serviceKey(ref)) ??
      refuse(path, `names ${serviceKey(ref)}; add it to assertionEvaluators`);
    if (!guarded.has(service)) guarded.set(service, guardService(service));
    return guarded.get(service) as typeof service;
  };
  return { ...expanded, samples: snapshot(dataset.samples), resolve };
}

/** Kept as text, so that neither the caller nor an executor can change a sample after sealing. */
function snapshot(samples: readonly Sample[]): Samples {
  const lines = samples.map((sample, index) => canonicalJson(sample, ['dataset', 'samples', index]));
  return { length: lines.length, at: (index) => JSON.parse(lines[index] ?? 'null') };
}
