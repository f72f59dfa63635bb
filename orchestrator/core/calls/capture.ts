import type { Classification } from '../../../schemas/fields.js';
import { exceeds } from '../../../schemas/fields.js';
import type { Json } from '../../../schemas/json.js';
import { digestJson } from '../../../schemas/json.js';
import type { SealedPolicy } from '../../../schemas/policy.js';
import type { CallRecord } from '../../../schemas/record.js';
import type { CallIdentity, Operation } from './operation.js';

type Part = 'output' | 'trace';
type Evidence = SealedPolicy['evidence'];

/** How a policy keeps one part of a call's reply. */
export function captureMode(
  { stage, classification = 'gold' }: Pick<CallRecord, 'stage' | 'classification'>,
  part: Part,
  policy: Evidence,
): Evidence[Part] {
  if (exceeds(classification, policy.maximumClassification)) return 'none';
  return stage === 'execution' ? policy[part] : policy.evaluatorEvidence;
}

export const isKept = (mode: Evidence[Part]): boolean => mode === 'full' || mode === 'reference';

export function classificationOf({ stage, service }: CallIdentity, raised?: Classification): Classification {
  // An evaluator's reply may quote the gold answer.
  const declared =
    stage === 'execution' ? (service.capabilities?.outputClassification ?? 'sensitive') : 'gold';
  return raised && exceeds(raised, declared) ? raised : declared;
}

/** Takes out of a record what the evidence policy does not keep. */
export function withhold(record: CallRecord, policy: Evidence, redact: Operation['redact']): void {
  for (const part of ['output', 'trace'] as const) {
    const [content, mode] = [record[part], captureMode(record, part, policy)];
    if (content === undefined || isKept(mode)) continue;
    if (mode === 'digest') record[`${part}Digest`] = digestJson(content);
    if (part === 'output' && (record.callStatus === 'completed' || record.attempts.at(-1)?.late))
      record.scores = redact?.(content);
    record[part] = undefined;
    record.withheld = [...(record.withheld ?? []), part];
  }
}

/** The reply as far as it was kept. */
export const outputOf = ({ output, scores }: CallRecord): Json | undefined =>
  output === undefined ? scores : output;
