import { formatPath, type Issue } from '../../../../schemas/errors.js';
import { Untranslatable } from './spot.js';

/** All that cannot be translated, each once, however many rows it touches. */
export class Losses {
  readonly #issues = new Map<string, Issue>();

  /** What `translate` gives, or nothing if that whole `part` would have to be dropped. */
  attempt<T>(part: string, translate: () => T | T[]): T[] {
    try {
      const result = translate();
      return Array.isArray(result) ? result : [result];
    } catch (error) {
      if (!(error instanceof Untranslatable)) throw error;
      for (const issue of error.issues) {
        const key = [issue.file, issue.line, formatPath(issue.path)].join();
        if (!this.#issues.has(key))
          this.#issues.set(key, { ...issue, message: `${issue.message} (${part})` });
      }
      return [];
    }
  }

  get issues(): Issue[] {
    const byPlace = (a: Issue, b: Issue) =>
      String(a.file).localeCompare(String(b.file)) || (a.line ?? 0) - (b.line ?? 0);
    return [...this.#issues.values()].sort(byPlace);
  }
}
