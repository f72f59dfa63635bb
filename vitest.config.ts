import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['**/*.test.ts'],
    testTimeout: 90_000,
    hookTimeout: 90_000,
    maxWorkers: 3,
    globalSetup: 'test/support/global-setup.ts',
    silent: 'passed-only',
  },
});
