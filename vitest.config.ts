import { configDefaults, defineConfig } from 'vitest/config';

/** They need a browser, other languages or the agents' programs, and skip without. */
const NEED_TOOLCHAINS = ['test/{agents,console,languages}.test.ts'];

export default defineConfig({
  test: {
    projects: [
      {
        extends: true,
        test: {
          name: 'node',
          include: ['**/*.test.ts'],
          exclude: [...configDefaults.exclude, ...NEED_TOOLCHAINS],
        },
      },
      { extends: true, test: { name: 'toolchains', include: NEED_TOOLCHAINS } },
    ],
    testTimeout: 90_000,
    hookTimeout: 90_000,
    maxWorkers: 4,
    globalSetup: 'test/support/global-setup.ts',
    silent: 'passed-only',
  },
});
