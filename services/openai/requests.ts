// What to send to each of the two OpenAI APIs.
import type { Image, Turn } from '../../schemas/history.js';
import { isObject, type Json, type JsonObject } from '../../schemas/json.js';
import type { ModelConfig } from './options.js';

export function responsesRequest(turns: Turn[], config: ModelConfig): object {
  const { effort, outputFormat: format, tools, toolChoice } = config;
  return {
    ...sharedFields(config),
    input: turns.flatMap(responsesItems),
    // OpenAI would otherwise keep every sample for later retrieval.
    store: false,
    max_output_tokens: config.maxOutputTokens,
    reasoning: effort && { effort },
    // This API alone takes a tool as strict unless it is told otherwise.
    tools: tools?.map((tool) => ({ strict: false, ...functionOf(tool), type: 'function' })),
    tool_choice: typeof toolChoice === 'object' ? { type: 'function', ...toolChoice } : toolChoice,
    ...(format?.kind === 'json-object' && { text: { format: { type: 'json_object' } } }),
    ...(format?.kind === 'json-schema' && {
      text: { format: { type: 'json_schema', ...namedSchema(format) } },
    }),
  };
}

function responsesItems(turn: Turn): object[] {
  const { role, toolCalls = [], toolCallId } = turn;
  const content = contentOf(turn, 'input_text', ({ url, detail = 'auto' }) => ({
    type: 'input_image',
    image_url: url,
    detail,
  }));
  if (role === 'tool') return [{ type: 'function_call_output', call_id: toolCallId, output: content }];
  const calls = toolCalls.map(({ id, ...call }) => ({ type: 'function_call', call_id: id, ...call }));
  // llama.cpp rejects an assistant's turn that has no type.
  const message = role === 'assistant' ? { type: 'message', role, content } : { role, content };
  return content || calls.length === 0 ? [message, ...calls] : calls;
}

export function chatRequest(turns: Turn[], config: ModelConfig) {
  const { tools, toolChoice } = config;
  return {
    ...sharedFields(config),
    messages: turns.map(chatMessage),
    max_completion_tokens: config.maxOutputTokens,
    reasoning_effort: config.effort,
    tools: tools?.map((tool) => ({ type: 'function', function: { ...functionOf(tool), type: undefined } })),
    tool_choice: typeof toolChoice === 'object' ? { type: 'function', function: toolChoice } : toolChoice,
    response_format: responseFormat(config),
  };
}

export function responseFormat({ outputFormat: format }: ModelConfig): object | undefined {
  if (format?.kind === 'json-schema') return schemaFormat(format);
  return format?.kind === 'json-object' ? { type: 'json_object' } : undefined;
}

/** llama.cpp takes the effort only as an argument of the model's chat template. */
export function templateEffort({ effort }: ModelConfig, extraBody: JsonObject = {}): object | undefined {
  const given = extraBody.chat_template_kwargs;
  return effort
    ? { chat_template_kwargs: { ...(isObject(given) && given), reasoning_effort: effort } }
    : undefined;
}

export const schemaFormat = (format: Parameters<typeof namedSchema>[0]) => ({
  type: 'json_schema',
  json_schema: namedSchema(format),
});

function chatMessage(turn: Turn): object {
  const { role, toolCalls, toolCallId } = turn;
  const content = contentOf(turn, 'text', (image) => ({ type: 'image_url', image_url: image }));
  return {
    role,
    content: toolCalls && !content ? null : content,
    tool_calls: toolCalls?.map(({ id, ...call }) => ({ id, type: 'function', function: call })),
    tool_call_id: toolCallId,
  };
}

const sharedFields = ({ model, temperature, topP, seed, parallelToolCalls }: ModelConfig) => ({
  model,
  temperature,
  top_p: topP,
  seed,
  parallel_tool_calls: parallelToolCalls,
});

/** Plain text where there is no image, which is all that some servers take. */
function contentOf({ content }: Turn, textType: string, imagePart: (image: Image) => object) {
  if (content.every((part) => typeof part === 'string')) return content.join('\n');
  return content.map((part) => (typeof part === 'string' ? { type: textType, text: part } : imagePart(part)));
}

const functionOf = (tool: NonNullable<ModelConfig['tools']>[number]) =>
  'function' in tool ? tool.function : tool;

function namedSchema({
  name = 'output',
  schema,
  strict = true,
}: {
  name?: string;
  schema: Json;
  strict?: boolean;
}) {
  return { name, schema, strict };
}
