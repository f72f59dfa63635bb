import type { ServerResponse } from 'node:http';
import { HEARTBEAT_HEADER, HEARTBEAT_MS, HEARTBEAT_PATH } from '../../proto/wire/heartbeat.js';
import type { RequestHandler } from '../../proto/wire/listen.js';

const HEAD = { 'content-type': 'application/json', [HEARTBEAT_HEADER]: '1', 'x-accel-buffering': 'no' };

/**
 * Sends spaces ahead of a slow JSON reply, to a caller that asks. JSON allows them, every proxy carries
 * them, and they show the caller and the proxy that the connection is alive.
 */
export function withHeartbeats(handler: RequestHandler): RequestHandler {
  return (request, anyResponse) => {
    const isWitness = request.url === HEARTBEAT_PATH;
    if (!isWitness && !request.headers[HEARTBEAT_HEADER]) return handler(request, anyResponse);

    // HTTP/2's response has the same methods.
    const response = anyResponse as ServerResponse;
    const writeHead = response.writeHead.bind(response);
    const beat = () => {
      if (!response.headersSent) writeHead(200, HEAD);
      response.write(' ');
    };
    const timer = setInterval(beat, HEARTBEAT_MS);
    response.once('close', () => clearInterval(timer));
    if (isWitness) return beat();
    response.writeHead = (...head: unknown[]) => {
      clearInterval(timer);
      return response.headersSent ? response : Reflect.apply(writeHead, response, head);
    };
    handler(request, response);
  };
}
