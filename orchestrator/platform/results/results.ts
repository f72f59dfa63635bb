// What the API loads on the first call for a result.

export { compareRuns } from './compare.js';
export { createContentSearch, previewSamples } from './content.js';
export { getSample } from './evidence.js';
export { openFinished } from './finished.js';
export { contractHistory } from './history.js';
export { getRace } from './race.js';
export { rankVariants } from './ranking.js';
export { rebuildViews } from './rebuild.js';
export { openResult } from './result.js';
export { listSamples } from './samples.js';
