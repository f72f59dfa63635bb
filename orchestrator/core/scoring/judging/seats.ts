import { refuse } from '../../../../schemas/errors.js';
import type { SpecOf } from '../../../../schemas/evaluator.js';
import { serviceKey } from '../../../../schemas/service.js';
import { failed, type Gap } from '../observation.js';
import type { SealingContext } from '../scorer.js';
import { requireDistinct } from '../sources.js';

const MAX_CALLS = 1000;

export const gapOfCall = (errorCode: string | undefined): Gap =>
  failed(errorCode === 'budget-exhausted' ? errorCode : 'judge-provider-failure');

/** A panel's members with their defaults, and one seat for each of their replicates. */
export function seatJudges(members: SpecOf<'rubric-judge'>['judges'], { path, resolve }: SealingContext) {
  const judges = members.map((member) => ({ ...member, replicateCount: member.replicateCount ?? 1 }));
  const memberIds = judges.map(({ memberId }) => memberId);
  requireDistinct(memberIds, [...path, 'judges'], 'memberId');
  const callCount = judges.reduce((sum, { replicateCount }) => sum + replicateCount, 0);
  if (callCount > MAX_CALLS)
    refuse(
      [...path, 'judges'],
      `would make ${callCount} calls a trial; use at most ${MAX_CALLS} replicates in all`,
    );

  const seats = judges.flatMap(({ memberId, model, effort, judge, replicateCount }, index) => {
    const service = resolve('judge', judge, [...path, 'judges', index, 'judge']);
    if (effort && service.capabilities?.refuses?.includes('effort'))
      refuse([...path, 'judges', index, 'effort'], `would be ignored by ${serviceKey(service)}; remove it`);
    const settings = { model, effort, config: judge.config ?? {} };
    return Array.from({ length: replicateCount }, (_, replicate) => ({
      memberId,
      seatId: `${encodeURIComponent(memberId)}/${replicate}`,
      service,
      settings,
    }));
  });

  return { judges, seats };
}
