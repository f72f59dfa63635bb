import type { Json } from '../../schemas/json.js';

/** `source` is a pattern, or the text of a schema. */
export type Job = { source: string; flags: string; text: string } | { source: string; value: Json };

/** `quick` gives each job a few milliseconds; `patient` gives it the whole allowance. */
export type Pace = 'quick' | 'patient';

export type Result = boolean | 'timeout';
