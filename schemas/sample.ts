import type { Static } from '@sinclair/typebox';
import { Controls } from './controls.js';
import {
  about,
  choice,
  classification,
  distinct,
  id,
  json,
  jsonObject,
  list,
  literal,
  nonBlank,
  optional,
  strict,
  text,
} from './fields.js';

export const Sample = strict({
  sampleId: id,
  numbered: optional(
    literal(true),
    'The id is only the number of its row, so its calls are known by their content alone.',
  ),
  input: about(json, 'The task. The executor sees it.'),
  executionContext: optional(json, 'Application data. The executor sees it.'),
  controls: optional(Controls, "This sample's workspace, tools and mocks. A variant's own setting wins."),
  expected: optional(json, 'The gold answer. Only evaluators see it.'),
  evaluationContext: optional(
    json,
    'How to grade: `assertions`, `checks`, `rubric`, `reference`, or data of your own. Gold.',
  ),
  recorded: optional(
    jsonObject,
    'By column: the outputs, times and costs of `recorded` variants. No executor sees them.',
  ),
  analysis: optional(
    strict({
      memberships: optional(list(strict({ cohortId: id, membershipValue: optional(json) }))),
      cluster: optional(nonBlank, 'Samples that share this value count as one unit.'),
      context: optional(strict({ value: json, classification })),
    }),
    'The cohorts and the cluster that the sample belongs to. No service sees them.',
  ),
  annotations: optional(json, 'Labels that affect no score.'),
});
export type Sample = Static<typeof Sample>;

export const Cohort = strict({
  cohortId: id,
  cohortSetId: id,
  cohortSetKind: about(choice('partition', 'cohort'), 'A sample is in at most one cohort of a partition.'),
  classification: optional(classification),
  disclosure: optional(choice('identity-only', 'full')),
  derivation: optional(strict({ algorithmId: id, versionConstraint: optional(text), seed: text })),
});
export type Cohort = Static<typeof Cohort>;

export const CohortFilter = strict({
  includeCohortIds: optional(distinct(id)),
  excludeCohortIds: optional(distinct(id)),
});
export type CohortFilter = Static<typeof CohortFilter>;
