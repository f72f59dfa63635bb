export interface Outcome {
  pass: boolean;
  score: number;
  reason?: string;
  namedScores?: Record<string, number>;
}

export const outcomeOf = (pass: boolean): Outcome => ({ pass, score: Number(pass) });

export const textOf = (output: unknown) => (typeof output === 'string' ? output : JSON.stringify(output));

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** The row has no score. promptfoo calls some of these errors, and counts the others as failed tests. */
export class Unscored extends Error {
  constructor(
    readonly code: string,
    message?: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}
