import { portOf, startPlain } from './services.js';

const SOLVER = { registryId: 'executor:solver', version: '1' };

/** The solver without the SDK. It goes away directly after its reply number `replies`, until `restart`. */
export async function plainSolver(replies: number) {
  const calls = [];
  const start = (port = 0, description: object = SOLVER) =>
    startPlain(
      (call, response) => {
        if (calls.push(call) === replies) response.once('finish', () => server.close());
        const isRight = JSON.parse(call.inputJson) % 10 < JSON.parse(call.configJson).skill;
        return { outputJson: isRight ? '"yes"' : '"no"' };
      },
      { port, description },
    );
  const server = await start();
  return {
    url: server.url,
    calls,
    restart: (changes = {}) => start(portOf(server), { ...SOLVER, ...changes }),
  };
}
