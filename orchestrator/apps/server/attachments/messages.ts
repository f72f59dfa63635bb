import type { Issue } from '../../../../schemas/errors.js';
import type { AttachedFile, ReadContract } from '../../../platform/api/file-reader.js';

export interface Refusal {
  issues: readonly Issue[];
  code: string;
}

/** From the server. A `refusal` is the planner's, and comes back with the file and line of each issue. */
export type Order = { files: AttachedFile[] } | { uploaded: string; digest: string } | { refusal: Refusal };

/** From the reader. */
export type Reply = { upload: string } | { read: ReadContract } | { refusal: Refusal };
