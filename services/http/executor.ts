import type { ExecuteCall, Executor } from '../../schemas/calls.js';
import { EvalmeshError, refuse } from '../../schemas/errors.js';
import { digestJson, type JsonObject } from '../../schemas/json.js';
import { createMask } from '../common/mask.js';
import { describe } from '../common/options.js';
import type { HttpOptions } from './options.js';
import { readReply } from './reply.js';
import { send } from './send.js';
import { Templates } from './template.js';

/** Puts an existing endpoint under test. */
export function createHttpExecutor(options: HttpOptions): Executor {
  const { endpoint, method = 'POST', headers = {}, body, output = '', trace, usage } = options;
  const { responseFormat, allowNull } = options;
  if (responseFormat === 'text' && (output || trace !== undefined || usage))
    refuse(['responseFormat'], 'text has no parts to point at; remove output, trace and usage');
  const templates = new Templates();
  const render = compileRequest(options, templates);
  const mask = createMask(templates.secrets);
  const uses = (source: string) => templates.placeholders.filter(([root]) => root === source);
  if (uses('input').length === 0)
    refuse([], 'the request never holds the input; put "{{input}}" in its body, endpoint or headers');
  const sendsRuntimeContext = uses('runtimeContext').length > 0;

  return {
    ...describe(options, {
      registryId: 'executor:http',
      capabilities: {
        maxInFlight: 64,
        trace: trace === undefined ? 'unsupported' : 'optional',
        usage: usage ? 'optional' : 'unsupported',
        providerCost: 'unsupported',
        // Variants that differ only in what the request leaves out would silently be the same system.
        ...(uses('artifact').length === 0 && { artifactKinds: ['baseline'] }),
      },
      schemas: { config: configSchema(uses('config').map(([, key]) => key)) },
      fingerprintFacets: {
        adapter: 'http/1',
        exchange: digestJson({
          endpoint,
          method,
          headers,
          body,
          output,
          trace,
          usage,
          responseFormat,
          allowNull,
        }),
      },
    }),
    async execute(call) {
      if (call.runtimeContext !== undefined && !sendsRuntimeContext) {
        const message = 'The request leaves out the runtimeContext; use {{runtimeContext}}, or remove it';
        return { failure: { code: 'runtime-context-unsupported', message } };
      }
      try {
        const response = await send(render(call), mask);
        return 'failure' in response ? response : readReply(response, options, mask);
      } catch (error) {
        if (!(error instanceof EvalmeshError)) throw error;
        return { failure: { code: error.code, message: error.message } };
      }
    },
  };
}

function compileRequest(
  { endpoint, method = 'POST', headers = {}, body, responseFormat }: HttpOptions,
  templates: Templates,
) {
  if (method === 'GET' && body !== undefined) refuse(['body'], 'a GET has no body; remove it, or use POST');
  const url = templates.url(endpoint, ['endpoint']);
  const renderBody = method === 'GET' ? undefined : templates.json(body ?? '{{input}}', ['body']);
  const defaults = {
    accept: responseFormat === 'text' ? '*/*' : 'application/json',
    'accept-encoding': 'identity',
    ...(renderBody && { 'content-type': 'application/json' }),
  };
  const renderHeaders = Object.entries(headers).map(([name, value]) => {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) refuse(['headers', name], 'is not the name of a header');
    return [name.toLowerCase(), templates.header(value, ['headers', name])] as const;
  });
  return (call: ExecuteCall) => {
    const headers: Record<string, string> = { ...defaults };
    for (const [name, render] of renderHeaders) headers[name] = render(call);
    const body = renderBody && JSON.stringify(renderBody(call));
    return { origin: url.origin, path: url.path(call), method, headers, body, signal: call.signal };
  };
}

/** Exactly the fields that the request uses. A key of `undefined` stands for the whole config. */
function configSchema(keys: (string | undefined)[]): JsonObject {
  const required = [...new Set(keys.filter((key) => key !== undefined))];
  const properties = Object.fromEntries(required.map((key) => [key, {}]));
  return { type: 'object', properties, required, additionalProperties: keys.includes(undefined) };
}
