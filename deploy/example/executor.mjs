// Adds prices, as floating-point numbers or as whole cents.
import { defineExecutor, serve } from 'evalmesh/sdk';
import { listening } from './listening.mjs';

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

await serve(
  defineExecutor({
    registryId: 'executor:till',
    version: '1',
    capabilities: { maxInFlight: 64, determinism: 'deterministic' },
    execute: ({ input, config }) => ({
      output: config.cents ? sum(input.map((price) => Math.round(price * 100))) / 100 : sum(input),
    }),
  }),
  listening,
);
