import type { Executor } from '../../../schemas/calls.js';
import type { PerSample, Variant } from '../../../schemas/contract.js';
import type { Artifact, Controls } from '../../../schemas/controls.js';
import { baselineArtifact } from '../../../schemas/controls.js';
import { type Path, refuse } from '../../../schemas/errors.js';
import { exceeds } from '../../../schemas/fields.js';
import { isObject, type Json } from '../../../schemas/json.js';
import type { Plan } from '../../../schemas/plan.js';
import type { SealedPolicy } from '../../../schemas/policy.js';
import type { Sample } from '../../../schemas/sample.js';
import { type Capabilities, serviceKey } from '../../../schemas/service.js';
import type { Scorer } from '../scoring/scorer.js';
import { sealFiles } from './artifact-files.js';
import { refuseCapability } from './checks.js';
import { fillPrompt, replacesInput } from './prompt.js';
import { checkSampleRefusals, checkVariantRefusals } from './refusals.js';

export type SealedVariant = Plan['variants'][number];

const CAPABILITY_OF_CONTROL = {
  workspace: 'workspace',
  allowedTools: 'toolPolicy',
  mcpConfig: 'mcp',
  mockInterception: 'mockInterception',
} as const satisfies Record<keyof Controls, keyof Capabilities>;

const CONTROLS = Object.keys(CAPABILITY_OF_CONTROL) as (keyof Controls)[];

export function sealArtifact(variant: Variant, executor: Executor, path: Path): Artifact {
  const { variantId, artifact } = variant;
  if (!artifact) return baselineArtifact(variantId);
  const isBaseline = artifact.kind === 'baseline';
  if (isBaseline !== (artifact.source === 'baseline') || (isBaseline && artifact.content !== null)) {
    refuse(
      [...path, 'artifact'],
      'a baseline has kind "baseline", source "baseline" and null content, all three',
    );
  }
  if (artifact.source === 'file-path' && artifact.content === null) {
    refuse(
      [...path, 'artifact', 'content'],
      'names a file, and the orchestrator reads no path; send the text, as the CLI does',
    );
  }
  return sealFiles(artifact, variant, executor, path);
}

/**
 * Refuses what the variant's executor has not declared, and capture settings that would starve an evaluator.
 */
export function checkVariant(
  variant: SealedVariant,
  executor: Executor,
  scorers: readonly Scorer[],
  policy: SealedPolicy,
  path: Path,
): void {
  const capabilities = executor.capabilities ?? {};
  const name = serviceKey(executor);
  const kind = variant.artifact?.kind ?? 'baseline';
  // A prompt that travels as the input needs no place of its own.
  const fits = (taken: string) => taken === kind || (taken === 'baseline' && replacesInput(variant));
  if (capabilities.artifactKinds && !capabilities.artifactKinds.some(fits)) {
    refuseCapability(
      [...path, 'artifact'],
      `${name} does not take a ${kind}; give it an artifact of kind ${capabilities.artifactKinds.join(' or ')}`,
    );
  }
  checkVariantRefusals(variant, path);
  if (capabilities.cancellation === 'unsupported' && policy.execution.timeoutMs !== null) {
    refuseCapability(
      ['policy', 'execution', 'timeoutMs'],
      `${name} cannot be cancelled, so it cannot have a timeout; set this to null`,
    );
  }
  const withheld = exceeds(
    capabilities.outputClassification ?? 'sensitive',
    policy.evidence.maximumClassification,
  );
  for (const content of ['output', 'trace'] as const) {
    const reader = scorers.find((scorer) => scorer.reads[content])?.spec.evaluatorId;
    if (reader === undefined) continue;
    if (content === 'trace' && (capabilities.trace ?? 'unsupported') === 'unsupported') {
      refuseCapability(
        [...path, 'executor'],
        `evaluator "${reader}" reads the trace, and ${name} declares none; use an executor with the capability "trace"`,
      );
    }
    if (withheld || !['full', 'reference'].includes(policy.evidence[content])) {
      refuse(
        ['policy', 'evidence', withheld ? 'maximumClassification' : content],
        `would discard the ${content}, which evaluator "${reader}" reads; capture it in full`,
      );
    }
  }
}

/** Refuses a sample that the variant's executor cannot take, and returns the controls that it runs under. */
export function checkSampleFits(variant: SealedVariant, sample: Sample, index: number): Controls | undefined {
  const { descriptor } = variant.runtime;
  const { capabilities = {} } = descriptor;
  const path = ['dataset', 'samples', index];
  const { inputKinds } = capabilities;
  const { input } = fillPrompt(variant, sample);
  if (inputKinds && !inputKinds.includes(inputKindOf(input))) {
    refuseCapability(
      [...path, 'input'],
      `is ${inputKindOf(input)}, and ${serviceKey(descriptor)} takes only ${inputKinds.join(' or ')}`,
    );
  }
  checkSampleRefusals(descriptor, { ...sample, input }, path);
  const controls = controlsOf(variant, sample);
  if (!controls) return undefined;
  for (const control of CONTROLS) {
    const capability = CAPABILITY_OF_CONTROL[control];
    if (controls[control] !== undefined && !capabilities[capability]) {
      refuseCapability(
        path,
        `needs ${control} under variant "${variant.variantId}", and ${serviceKey(descriptor)} does not declare the capability "${capability}"; use an executor that does`,
      );
    }
  }
  if (controls.workspace && (controls.workspace.directory !== undefined || !controls.workspace.digest)) {
    refuse(
      path,
      `has a workspace under variant "${variant.variantId}" that is not an uploaded archive; send only its digest, as the CLI does`,
    );
  }
  return controls;
}

function inputKindOf(input: Json): 'text' | 'json' | 'messages' {
  if (typeof input === 'string') return 'text';
  return isObject(input) && input.inputKind === 'messages' ? 'messages' : 'json';
}

/** The variant's own setting wins over the sample's. Lists are never merged. */
export function controlsOf(variant: Variant, sample: Sample): Controls | undefined {
  if (!sample.controls && CONTROLS.every((control) => variant[control] === undefined)) return undefined;
  const pick = <T>(setting: PerSample<T> | undefined, own: T | undefined): T | undefined => {
    if (!hasExceptions(setting)) return setting ?? own;
    if (Object.hasOwn(setting.bySampleId, sample.sampleId))
      return setting.bySampleId[sample.sampleId] ?? undefined;
    return setting.default ?? own;
  };
  return {
    workspace: pick(variant.workspace, sample.controls?.workspace),
    allowedTools: pick(variant.allowedTools, sample.controls?.allowedTools)?.toSorted(),
    mcpConfig: pick(variant.mcpConfig, sample.controls?.mcpConfig),
    mockInterception: pick(variant.mockInterception, sample.controls?.mockInterception),
  };
}

export function checkExceptions(
  variant: Variant,
  hasSample: (sampleId: string) => boolean,
  path: Path,
): void {
  for (const control of CONTROLS) {
    const setting: PerSample<unknown> = variant[control];
    const stray = hasExceptions(setting)
      ? Object.keys(setting.bySampleId).find((id) => !hasSample(id))
      : undefined;
    if (stray !== undefined)
      refuse([...path, control, 'bySampleId', stray], 'is not a sample of the dataset; correct or remove it');
  }
}

function hasExceptions<T>(
  setting: PerSample<T> | undefined,
): setting is { default?: T; bySampleId: Record<string, T | null> } {
  return isObject(setting) && 'bySampleId' in setting;
}
