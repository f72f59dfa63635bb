// The contract and the services file that the flags of `eval` stand for. Their paths start at the current directory.
import { existsSync, statSync } from 'node:fs';
import { basename, join, parse, relative, resolve } from 'node:path';
import { ENTRY_FILE } from '../../../../schemas/controls.js';
import { type Path, refuse } from '../../../../schemas/errors.js';
import type { JsonObject } from '../../../../schemas/json.js';
import type { Document } from '../../files/document.js';
import { placeIssues } from '../../files/place.js';
import { executorEntry, judgeEntry } from '../service/runtimes.js';
import type { Choice } from './choice.js';
import type { Survey } from './survey.js';

export interface Inputs {
  samples: string;
  control: string;
  treatment: string;
  credential?: string[];
}

const VARIANTS = ['control', 'treatment'] as const;

export async function buildDocuments(inputs: Inputs, survey: Survey, { executor, model, judges }: Choice) {
  const runtimes = [...new Map(judges?.value.map(({ runtime }) => [runtime.name, runtime])).values()];
  const judgeId = (name: string) => `judge:${name}`;
  const services = [executorEntry(executor.value, model?.value, inputs.credential)];
  for (const runtime of runtimes)
    services.push({ ...(await judgeEntry(runtime, inputs.credential)), registryId: judgeId(runtime.name) });

  const members = judges?.value.map(({ runtime: { name }, model }) => ({
    memberId: `${name}:${model}`,
    model,
    judge: { registryId: judgeId(name) },
  }));
  const metricId = survey.withCriteria > 0 ? 'composite' : 'correct';
  const evaluator: JsonObject =
    survey.withCriteria > 0
      ? { evaluatorKind: 'criteria', ...(members && { judges: members }) }
      : { evaluatorKind: 'exact-match', metricId };
  const contract = {
    contractId: parse(resolve(inputs.samples)).name,
    dataset: fromHere(inputs.samples),
    variants: VARIANTS.map((variantId) => ({
      variantId,
      executor: executor.value.service,
      ...(model && { model: model.value }),
      ...artifactAt(inputs[variantId], `--${variantId}`),
    })),
    evaluators: [evaluator],
    decision: { decisionKind: 'analysis', analysisId: `${metricId}:treatment-vs-control` },
  };

  const ofJudges = `judges (from ${judges?.source})`;
  const ofExecutor = `executor ${executor.value.name}`;
  return {
    metricId,
    contract: asDocument(contract, ([section, index, field]) => {
      if (section === 'variants') return field === 'executor' ? ofExecutor : `--${VARIANTS[Number(index)]}`;
      return section === 'evaluators' && judges ? ofJudges : '--samples';
    }),
    services: asDocument({ services }, ([, index]) => (index ? ofJudges : ofExecutor)),
  };
}

/** One spelling of a path, since a file's name is part of its calls' keys. */
const fromHere = (path: string) => relative('.', path) || '.';

function artifactAt(path: string, flag: string): JsonObject {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats && path === 'baseline') return {};
  if (!stats) refuse([flag], `${path} does not exist; name a file, a directory or "baseline"`);
  const locator = fromHere(path);
  if (stats.isDirectory())
    return { artifact: { kind: existsSync(join(path, ENTRY_FILE)) ? 'skill' : 'agent', locator } };
  return basename(path) === ENTRY_FILE
    ? { artifact: { kind: 'skill', locator }, template: false }
    : { artifact: { locator } };
}

/** The user wrote no file, so a refusal names the flag that is behind it. */
function asDocument(value: JsonObject, flagOf: (path: Path) => string): Document {
  const placeOf = (path: Path) => ({ file: flagOf(path), path: [] });
  return { value, placeOf, locate: (error) => placeIssues(error, placeOf) };
}
