import type { Exporter } from '../../platform/api/result-routes.js';

/** Loads the writers at the first export, since most commands need none. */
export const exportRun: Exporter = async function* (...request) {
  yield* (await import('../../views/export/export.js')).exportRun(...request);
};
