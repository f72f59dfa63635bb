// `startNats`, tied to the life of a test or of a file of tests.
import { afterAll, onTestFinished } from 'vitest';
import { startNats, type TestNatsOptions } from './nats.js';

/** A NATS until the test ends. */
export async function testNats(options?: TestNatsOptions) {
  const nats = await startNats(options);
  onTestFinished(() => nats.stop());
  return nats;
}

/** A NATS, and a store on it, for all the tests of a file. Await it at the top level. */
export async function fileStore() {
  const nats = await startNats();
  afterAll(() => nats.stop());
  return { nats, store: await nats.openStore() };
}
