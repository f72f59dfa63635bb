// `/evalmesh eval FILE` of the dsh plugin: a contract whose executor is the dsh that started this command.
import { type Path, refuse } from '../../../../schemas/errors.js';
import { isObject, type Json, type JsonObject, resolvePointer } from '../../../../schemas/json.js';
import { expandContract } from '../../../core/plan/expand.js';
import { readDocument } from '../../files/document.js';
import { findGold } from '../../files/gold.js';
import type { RunOptions } from '../run/run.js';
import { DEFAULT_DATA_DIR } from '../target.js';
import { runOrPlan } from './eval.js';

interface HostedOptions extends RunOptions {
  url: string;
  tokenRef: string;
  sessionModel: string;
  dataDir: string;
}

const HOST = 'dsh';

/** Returns the exit code. */
export async function evaluateHosted(file: string, options: HostedOptions): Promise<number> {
  const written = await readDocument(file);
  let value: Json;
  try {
    value = withHost(written.value, options.sessionModel);
    // The plugin starts no agent until it knows what to keep from it.
    process.send?.(await findGold(file, expandContract(value).contract, [options.dataDir, DEFAULT_DATA_DIR]));
  } catch (error) {
    throw written.locate(error);
  }
  return runOrPlan(file, {
    ...options,
    attached: [{ url: options.url, tokenRef: options.tokenRef }],
    contractDocument: { ...written, value },
    resumeCommand: (runId) => `the same command, with --run-id ${runId}`,
  });
}

/** Fills in the executor and the models that a contract leaves to the session. */
function withHost(contract: Json, model: string): Json {
  if (!isObject(contract)) return contract;
  const isHost = (ref: Json | undefined, kind: string) =>
    [HOST, `${kind}:${HOST}`].some((name) => name === (isObject(ref) ? ref.registryId : ref));

  function fillVariant(variant: JsonObject, path: Path): JsonObject {
    if (variant.recorded) return variant;
    const { executor = HOST } = variant;
    if (!isHost(executor, 'executor'))
      refuse(
        [...path, 'executor'],
        'is always the running dsh here; remove it, or use "evalmesh run" in a terminal',
      );
    const isNamed = variant.model ?? variant.models ?? resolvePointer(executor, '/config/model');
    if (isNamed !== undefined) return { ...variant, executor };
    // In the config, so that a matrix's variants keep their names.
    const ref = isObject(executor) ? executor : { registryId: `executor:${HOST}` };
    const { config = {} } = ref;
    return { ...variant, executor: { ...ref, config: isObject(config) ? { ...config, model } : config } };
  }

  function fillJudge(member: JsonObject, path: Path): JsonObject {
    if (!isHost(member.judge, 'judge')) return member;
    if (member.effort)
      refuse([...path, 'effort'], "is dsh's own setting; remove it, and choose one in the session");
    return { model, ...member };
  }

  const { variants, matrix, evaluators } = contract;
  return {
    ...contract,
    ...(variants && {
      variants: mapObjects(variants, (variant, at) => fillVariant(variant, ['variants', at])),
    }),
    ...(isObject(matrix) && { matrix: fillVariant(matrix, ['matrix']) }),
    ...(evaluators && {
      evaluators: mapObjects(evaluators, (evaluator, at) =>
        evaluator.judges
          ? {
              ...evaluator,
              judges: mapObjects(evaluator.judges, (member, seat) =>
                fillJudge(member, ['evaluators', at, 'judges', seat]),
              ),
            }
          : evaluator,
      ),
    }),
  };
}

/** Whatever has another shape is left for the contract's own check to refuse. */
function mapObjects(list: Json, change: (item: JsonObject, index: number) => JsonObject): Json {
  return Array.isArray(list)
    ? list.map((item, index) => (isObject(item) ? change(item, index) : item))
    : list;
}
