// An executor is two JSON handlers. This one needs no packages; `evalmesh/sdk` is the faster, typed way.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const CUES = {
  billing: ['invoice', 'refund', 'charge', 'card', 'price', 'receipt', 'pay'],
  account: ['password', 'login', 'email', 'profile', 'lock', 'username', 'verif'],
  bug: ['crash', 'error', 'broken', 'slow', 'freez', 'blank', 'fail'],
};

// Replace this with a call to your own system. `config` is the variant's, from the contract.
async function classify(ticket, config) {
  const text = config.matching === 'stems' ? ticket.toLowerCase() : ticket.split(' ');
  return Object.keys(CUES).find((team) => CUES[team].some((cue) => text.includes(cue))) ?? 'other';
}

const handlers = {
  '/evalmesh.v1.ExecutorService/Describe': () => ({
    registryId: 'executor:router',
    version: '1',
    capabilities: { maxInFlight: 16 },
  }),
  async '/evalmesh.v1.ExecutorService/Execute'({ inputJson, configJson }) {
    try {
      return { outputJson: JSON.stringify(await classify(JSON.parse(inputJson), JSON.parse(configJson))) };
    } catch (error) {
      // A failure is counted apart, and never as a wrong answer.
      return { failure: { code: 'executor-error', message: String(error) } };
    }
  },
};

createServer(async (request, response) => {
  const handler = handlers[request.url];
  const call = handler && (await json(request).catch(() => undefined));
  if (!call) return response.writeHead(handler ? 400 : 404).end();
  const reply = await handler(call);
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
}).listen(process.env.PORT ?? 8081, '127.0.0.1');
