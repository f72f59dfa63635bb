// Stands in for two prompts of one model. `brief` slips on one sum in five, and `wordy` on nearly half.
import { defineExecutor, serve } from 'evalmesh/sdk';

await serve(
  defineExecutor({
    registryId: 'executor:adder',
    version: '1',
    capabilities: { maxInFlight: 64 },
    execute({ input, config: { style } }) {
      const [a, b] = input.split(' + ').map(Number);
      const slips = style === 'brief' ? a % 5 === 0 : a % 5 === 0 || b % 3 === 0;
      const sum = a + b + (slips ? 10 : 0);
      const reasons = 'Adding the ones, then the tens and then the hundreds, and carrying as we go, we get';
      return { output: style === 'brief' ? `It is ${sum}` : `${reasons} ${sum}` };
    },
  }),
);
