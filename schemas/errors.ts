export type Path = readonly (string | number)[];

/** One thing wrong with an input: where it is, and a sentence with the cause and the fix. */
export interface Issue {
  path: Path;
  reasonCode: string;
  message: string;
  file?: string;
  line?: number;
}

/** A failure that is safe to show: a stable code, and a message that holds no gold or secret. */
export class EvalmeshError extends Error {
  override name = 'EvalmeshError';

  constructor(
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The caller's input is at fault, and nothing has been run. */
export class InputError extends EvalmeshError {
  override name = 'InputError';

  constructor(
    readonly issues: readonly Issue[],
    code = 'EVAL_RUNTIME_INPUT_INVALID',
  ) {
    super(code, issues.map(formatIssue).join('\n'));
  }
}

export function refuse(path: Path, message: string, reasonCode = 'invalid-value', code?: string): never {
  throw new InputError([{ path, reasonCode, message }], code);
}

export function formatPath(path: Path): string {
  return path.map((key, at) => (typeof key === 'number' ? `[${key}]` : at ? `.${key}` : key)).join('');
}

function formatIssue({ file, line, path, message }: Issue): string {
  return [[file, line].filter(Boolean).join(':'), formatPath(path), message].filter(Boolean).join(': ');
}
