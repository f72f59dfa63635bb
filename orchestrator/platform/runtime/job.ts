import type { Json } from '../../../schemas/json.js';

/** `source` is a pattern, or the text of a schema. */
export type Job = { source: string; flags: string; text: string } | { source: string; value: Json };

/** `quick` gives each job a few milliseconds; `patient` gives it the whole allowance. */
export type Pace = 'quick' | 'patient';

/** `hasOverrun` says that its source has just used up the whole allowance on another input. */
export type Sent = Job & { hasOverrun?: boolean };

/** `invalid` is a schema that does not compile. */
export type Result = boolean | 'timeout' | 'invalid';
