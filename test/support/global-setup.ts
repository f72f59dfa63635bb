import { provideNatsServer } from '../../orchestrator/store/server-binary.js';

/** Fetched once, so that no test waits for it. */
export async function setup() {
  await provideNatsServer({ onNotice: console.log });
}
