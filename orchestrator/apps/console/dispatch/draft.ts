// What the Dispatch page holds. It outlives the page, for Back, and but for its files outlives a reload.
import { useSyncExternalStore } from 'react';
import { DRAFT } from '../stored-key.js';
import type { Attachment } from './attachments.js';

/** As they are typed. */
export interface Options {
  from?: string;
  fresh?: string;
  retryFailed?: boolean;
  baseline?: string;
  noBaseline?: boolean;
  limit?: string;
  cohorts?: string;
  variants?: string;
}

export interface Draft {
  text: string;
  options: Options;
  attachments: Attachment[];
  tags?: string;
  /**
   * Set before a run is sent, and kept until the user has seen that run. Whatever is sent meanwhile has the
   * same id, which the server starts only once.
   */
  sentRunId?: string;
}

export const EMPTY_DRAFT: Draft = { text: '', options: {}, attachments: [] };

let draft: Draft = { ...EMPTY_DRAFT, ...JSON.parse(sessionStorage.getItem(DRAFT) ?? '{}') };
const listeners = new Set<() => void>();

export function changeDraft(changes: Partial<Draft>): void {
  draft = { ...draft, ...changes };
  const save = (text: string) =>
    sessionStorage.setItem(DRAFT, JSON.stringify({ ...draft, text, attachments: [] }));
  try {
    save(draft.text);
  } catch {
    // The text is too long for the storage, which must still get the run's id.
    save('');
  }
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

export const useDraft = () => useSyncExternalStore(subscribe, () => draft);
