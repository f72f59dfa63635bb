import type { Static } from '@sinclair/typebox';
import { Controls } from './controls.js';
import {
  about,
  choice,
  classification,
  distinct,
  id,
  json,
  list,
  literal,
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
  analysis: optional(
    strict({
      memberships: list(strict({ cohortId: id, membershipValue: optional(json) })),
      context: optional(strict({ value: json, classification })),
    }),
    'The cohorts that the sample belongs to.',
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
