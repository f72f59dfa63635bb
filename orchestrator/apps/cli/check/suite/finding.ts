export interface Finding {
  status: 'passed' | 'failed' | 'untested';
  detail: string;
  /** What to change, or what would let the check be made. */
  fix?: string;
}

/** Gives no finding where the service makes no claim to test. */
export type MaybeFinding = Finding | undefined;

export const passed = (detail: string): Finding => ({ status: 'passed', detail });
export const failed = (detail: string, fix: string): Finding => ({ status: 'failed', detail, fix });
export const untested = (detail: string, fix?: string): Finding => ({ status: 'untested', detail, fix });
