import { InputError, type Path } from '../../../schemas/errors.js';

/** A spot in one of the user's files. */
export interface Place {
  file: string;
  line?: number;
  path?: Path;
}

export function refuseAt(place: Place, message: string, reasonCode = 'invalid-value'): never {
  throw new InputError([{ ...place, path: place.path ?? [], reasonCode, message }]);
}

/** Gives a place to each issue that has none yet. Any other error passes through. */
export function placeIssues(error: unknown, placeOf: (path: Path) => Place | undefined): unknown {
  if (!(error instanceof InputError)) return error;
  const issues = error.issues.map((issue) => (issue.file ? issue : { ...issue, ...placeOf(issue.path) }));
  return new InputError(issues, error.code);
}
