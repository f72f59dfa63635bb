import type { ListSamplesResponse } from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../../../schemas/plan.js';
import type { Params } from '../paths.js';

export interface Listed {
  plan: Plan;
  list: ListSamplesResponse;
  params: Params;
}

/** By run: the sample that was last open, which the list returns to. */
export const lastOpened = new Map<string | undefined, string>();
