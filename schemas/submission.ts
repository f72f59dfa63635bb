import type { Static } from '@sinclair/typebox';
import { Type } from '@sinclair/typebox';
import { Contract } from './contract.js';
import { ReuseDepth } from './event.js';
import { about, choice, flag, id, list, literal, optional, strict, text } from './fields.js';
import { SealedBaseline, Selection, Tags } from './plan.js';

/** Who submitted an imported run where it was made, and the key that signed it there. */
export const Origin = strict({ actor: id, keyId: id });

/** Everything that a replica needs to take up a run. It is stored by digest, and holds no sample. */
export const Submission = strict({
  schemaVersion: choice('evalmesh.submission/v1', 'evalmesh.submission/v2'),
  contract: about(Contract, 'With `dataset.digest` in place of its samples.'),
  hasImages: optional(literal(true), 'Its stored samples list images, which are blobs of their own.'),
  reuse: optional(
    strict({
      runId: id,
      moreRunIds: optional(list(id, 1)),
      depth: optional(ReuseDepth),
      fresh: optional(list(id, 1)),
    }),
  ),
  partial: optional(Selection),
  baseline: optional(
    Type.Union([id, literal(false)]),
    'A run or a selector, or false to run without the baseline that the contract compares with.',
  ),
  rescore: SealedBaseline.properties.rescore,
  tags: optional(Tags),
  origin: optional(Origin),
  executeOnly: optional(flag),
  traceparent: optional(text),
});
export type Submission = Static<typeof Submission>;
