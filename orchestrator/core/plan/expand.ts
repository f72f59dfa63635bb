// From a contract as it is written to its full form, which is all that the rest of the Core knows.
import { type Contract, contractShape, type Variant } from '../../../schemas/contract.js';
import { InputError, type Path, refuse } from '../../../schemas/errors.js';
import { isObject } from '../../../schemas/json.js';
import type { ServiceKind, ServiceRef } from '../../../schemas/service.js';
import {
  KINDS_THAT_NEED_AN_ID,
  UNVERSIONED,
  type WrittenContract,
  type WrittenEvaluator,
  type WrittenRef,
  type WrittenVariant,
  writtenContractShape,
} from '../../../schemas/written-contract.js';
import { expandMatrix, type PlacedVariant } from './matrix.js';
import { SUPPLIER } from './supplied.js';

export interface Expanded {
  contract: Contract;
  /** The error to throw instead: a path into the full form becomes one into what was written. */
  locate(error: unknown): unknown;
}

/** A contract that is already in its full form comes back equal. */
export function expandContract(value: unknown): Expanded {
  const { matrix, simulatedUser: user, ...written } = writtenContractShape.parse(value);
  const placed = [...(written.variants ?? []).map(placeVariant), ...(matrix ? expandMatrix(matrix) : [])];
  if (placed.length === 0) refuse([], 'needs the field "variants" or "matrix"; add one');
  const variants = placed.map(expandVariant);

  function locate(error: unknown): unknown {
    if (!(error instanceof InputError)) return error;
    const issues = error.issues.map((issue) => ({ ...issue, path: writtenPath(issue.path, placed) }));
    return new InputError(issues, error.code);
  }
  const { samples, ...dataset }: Exclude<WrittenContract['dataset'], string> =
    typeof written.dataset === 'string' ? { file: written.dataset } : written.dataset;
  try {
    // An id that was put together can be too long. The samples have been checked, and may be many.
    const contract = contractShape.parse({
      ...written,
      schemaVersion: 'evalmesh.contract/v1',
      version: written.version ?? UNVERSIONED,
      dataset: {
        ...dataset,
        datasetId: dataset.datasetId ?? written.contractId,
        version: dataset.version ?? UNVERSIONED,
      },
      variants,
      ...(user && { simulatedUser: { ...user, judge: expandRef('judge', user.judge) } }),
      ...(written.evaluators && { evaluators: written.evaluators.map(expandEvaluator) }),
    });
    if (samples) contract.dataset.samples = samples;
    return { contract, locate };
  } catch (error) {
    throw locate(error);
  }
}

function placeVariant(variant: WrittenVariant, index: number): PlacedVariant {
  const path = ['variants', index];
  const [field, rival] = (['prompt', 'promptFile', 'artifact'] as const).filter(
    (name) => variant[name] !== undefined,
  );
  if (rival) refuse([...path, rival], `cannot stand beside ${field}; keep one`);
  return {
    variant,
    path,
    promptPath: field && field !== 'artifact' ? [...path, field] : undefined,
    modelPath: variant.model === undefined ? undefined : [...path, 'model'],
  };
}

function writtenPath(path: Path, placed: readonly PlacedVariant[]): Path {
  const [section, index, ...rest] = path;
  const own = section === 'variants' && typeof index === 'number' ? placed[index] : undefined;
  if (!own) return path;
  if (rest[0] === 'artifact' && own.promptPath) return own.promptPath;
  if (rest.join('.') === 'executor.config.model' && own.modelPath) return own.modelPath;
  return rest[0] === 'variantId' && own.path[0] === 'matrix'
    ? (own.promptPath ?? own.modelPath ?? path)
    : [...own.path, ...rest];
}

function expandRecorded({ variantId, recorded, executor, ...rest }: WrittenVariant, path: Path): Variant {
  const isFull = typeof executor === 'object' && executor.registryId === SUPPLIER.registryId;
  for (const [field, value] of Object.entries(isFull ? rest : { executor, ...rest }))
    if (value !== undefined)
      refuse([...path, field], 'cannot stand beside recorded, which calls nothing; keep one');
  return { variantId, recorded, executor: { ...SUPPLIER } };
}

function expandVariant({ variant, path }: PlacedVariant): Variant {
  if (variant.recorded) return expandRecorded(variant, path);
  const { model, prompt, promptFile, artifact: written, ...rest } = variant;
  const executor = expandRef(
    'executor',
    variant.executor ?? refuse(path, 'needs the field "executor" or "recorded"; add one'),
  );
  if (model !== undefined) {
    const { config = {} } = executor;
    if (!isObject(config) || 'model' in config)
      refuse(
        [...path, 'executor', 'config'],
        'must be an object without "model", since the model is named beside it',
      );
    executor.config = { ...config, model };
  }
  const isShort = prompt !== undefined || promptFile !== undefined;
  const artifact = isShort ? (promptFile ? { locator: promptFile } : { content: prompt }) : written;
  if (!artifact) return { ...rest, executor };
  const { name = variant.variantId, kind = 'prompt', content = null }: NonNullable<typeof written> = artifact;
  const source = written?.source ?? (kind === 'baseline' ? kind : content === null ? 'file-path' : 'inline');
  return {
    ...rest,
    executor,
    artifact: { ...artifact, name, kind, source, content },
    ...(isShort && { template: variant.template ?? true }),
  };
}

function expandRef(kind: ServiceKind, ref: WrittenRef): ServiceRef {
  if (typeof ref !== 'string') return { ...ref, version: ref.version ?? '1' };
  const [name = '', version = '1'] = ref.split(/(?<=.)@(?=[^@]+$)/);
  return { registryId: name.includes(':') ? name : `${kind}:${name}`, version };
}

function expandEvaluator(written: WrittenEvaluator): object {
  const { evaluatorKind, evaluatorId = evaluatorKind } = written;
  return {
    ...written,
    ...(KINDS_THAT_NEED_AN_ID.has(evaluatorKind) && { evaluatorId }),
    ...('implementation' in written && { implementation: expandRef('evaluator', written.implementation) }),
    ...('rubrics' in written && {
      rubrics: written.rubrics.map(({ criterionId, prompt = '', ...rubric }) => ({
        ...rubric,
        criterionId: criterionId ?? rubric.metricId,
        prompt,
      })),
    }),
    ...('judges' in written && {
      judges: written.judges?.map((member) => ({
        ...member,
        memberId: member.memberId ?? member.model,
        judge: expandRef('judge', member.judge),
      })),
    }),
  };
}
