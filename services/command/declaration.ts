import type { Static } from '@sinclair/typebox';
import type { TrialContext } from '../../schemas/calls.js';
import type { Artifact } from '../../schemas/controls.js';
import { baselineArtifact } from '../../schemas/controls.js';
import { list, nonBlank, optional, strict } from '../../schemas/fields.js';
import { Capabilities, Descriptor } from '../../schemas/service.js';

export const DEFAULT_MAX_IN_FLIGHT = 8;

const { registryId, version, fingerprintFacets, schemas } = Descriptor.properties;
const { protocol: _, ...declarable } = Capabilities.properties;

/** What the owner of a program says about it. */
export const Declaration = strict({
  registryId,
  version,
  capabilities: optional(strict(declarable), 'Declare only what the program honours.'),
  schemas,
  fingerprintFacets,
  preflightCommands: optional(list(nonBlank), 'The shell commands that a dataset may ask to have run.'),
});
export type Declaration = Static<typeof Declaration>;

/** Both protocols always send an artifact. */
export function artifactOf({ artifact, variantId }: TrialContext): Artifact {
  return artifact ?? baselineArtifact(variantId);
}
