// The two OpenAI APIs: where to send a request, and how to read what comes back.
import type { Turn } from '../../schemas/history.js';
import { isObject, type Json, type JsonObject, resolvePointer } from '../../schemas/json.js';
import { FINISHED, objectsAt, STOPS, structuredOutput, textAt, type UsagePointers } from '../common/model.js';
import type { ModelConfig } from './options.js';
import { chatRequest, responseFormat, responsesRequest, templateEffort } from './requests.js';

export interface Answer {
  text?: string;
  refusal?: string;
  /** The reasoning that the server itself has set apart. */
  thoughts: string[];
  /** Each with its `name` and `arguments`. */
  toolCalls?: Json[];
  /** A failure code, absent when the model finished by itself. */
  stoppedBy?: string;
}

export interface Protocol {
  path: string;
  usage: UsagePointers;
  request(turns: Turn[], config: ModelConfig): object;
  /** The same settings under the only names by which some compatible servers know them. */
  synonyms(config: ModelConfig, extraBody?: JsonObject): object;
  read(body: Json): Answer;
}

/** The items that wait for the caller, unlike those of tools that the server runs. */
const AWAITS_CALLER =
  /^((function|custom_tool|computer|local_shell|shell|apply_patch)_call|mcp_approval_request)$/;

const responses: Protocol = {
  path: '/responses',
  usage: usagePointers('input', 'output'),
  request: responsesRequest,
  // llama.cpp ignores `text.format`.
  synonyms: (config, extraBody) => ({
    response_format: responseFormat(config),
    ...templateEffort(config, extraBody),
  }),
  read(body) {
    const items = objectsAt(body, '/output');
    const parts = items
      .filter((item) => item.type === 'message' && item.phase !== 'commentary')
      .flatMap((item) => objectsAt(item, '/content'));
    const join = (type: string, field: string) => {
      const texts = parts.flatMap((part) => (part.type === type ? (textAt(part, field) ?? []) : []));
      return texts.length > 0 ? texts.join('') : undefined;
    };
    const thoughts = items
      .filter(({ type }) => type === 'reasoning')
      .flatMap((item) => [...textsAt(item, '/summary'), ...textsAt(item, '/content')]);
    const answer = { text: join('output_text', '/text'), refusal: join('refusal', '/refusal'), thoughts };
    const status = statusOf(body);
    if (status === 'completed') {
      const waiting = items.filter(({ type }) => AWAITS_CALLER.test(String(type)));
      if (waiting.length === 0) return answer;
      const calls = waiting.map((item) =>
        item.type === 'function_call' && item.status !== 'incomplete' ? item : undefined,
      );
      return { ...answer, toolCalls: toolCallsOf(calls), stoppedBy: 'tool-call-unanswered' };
    }
    const known = ['incomplete', 'failed', 'cancelled', 'queued', 'in_progress'].includes(status ?? '');
    const reason = STOPS.get(textAt(body, '/incomplete_details/reason') ?? '');
    return { ...answer, stoppedBy: reason ?? (known ? `response-${status}` : 'response-invalid') };
  },
};

const chat: Protocol = {
  path: '/chat/completions',
  usage: usagePointers('prompt', 'completion'),
  request: chatRequest,
  // Ollama ignores `max_completion_tokens`.
  synonyms: (config, extraBody) => ({
    max_tokens: config.maxOutputTokens,
    ...templateEffort(config, extraBody),
  }),
  read(body) {
    const message = resolvePointer(body, '/choices/0/message');
    const parts = objectsAt(message, '/content').filter(({ type }) => type === 'text');
    return {
      text:
        parts.length > 0 ? parts.map((part) => textAt(part, '/text')).join('') : textAt(message, '/content'),
      refusal: textAt(message, '/refusal'),
      thoughts: [
        textAt(message, '/reasoning_content') ?? textAt(message, '/reasoning') ?? '',
        ...objectsAt(message, '/content').flatMap(
          (part) => textAt(part, '/thinking') ?? textsAt(part, '/thinking'),
        ),
      ],
      toolCalls: toolCallsOf(objectsAt(message, '/tool_calls').map((call) => call.function)),
      stoppedBy: chatStopOf(body),
    };
  },
};

export const PROTOCOLS = { responses, chat };

/** Some servers say "completed" whatever else the response says. */
function statusOf(body: Json): string | undefined {
  if (resolvePointer(body, '/error')) return 'failed';
  const isCut =
    textAt(body, '/incomplete_details/reason') ||
    objectsAt(body, '/output').some(({ type, status }) => type === 'message' && status === 'incomplete');
  const status = textAt(body, '/status');
  return status === 'completed' && isCut ? 'incomplete' : status;
}

function chatStopOf(body: Json): string | undefined {
  if (resolvePointer(body, '/error') || resolvePointer(body, '/choices/0/error')) return 'response-failed';
  const reason = textAt(body, '/choices/0/finish_reason')?.toLowerCase() ?? '';
  if (!FINISHED.test(reason)) return STOPS.get(reason) ?? 'response-invalid';
  return objectsAt(body, '/choices/0/message/tool_calls').length > 0 ? 'tool-call-unanswered' : undefined;
}

function textsAt(root: Json, pointer: string): string[] {
  return objectsAt(root, pointer).flatMap((part) => textAt(part, '/text') ?? []);
}

/** Undefined unless each is a call to a function. Arguments that are not JSON stay text: a poor answer, not a failure. */
function toolCallsOf(calls: (Json | undefined)[]): Json[] | undefined {
  const read = calls.flatMap((call) => {
    if (!isObject(call) || typeof call.name !== 'string') return [];
    const given = call.arguments || {};
    return { name: call.name, arguments: typeof given === 'string' ? structuredOutput(given) : given };
  });
  return read.length > 0 && read.length === calls.length ? read : undefined;
}

function usagePointers(input: string, output: string): UsagePointers {
  return {
    inputTokens: `/usage/${input}_tokens`,
    outputTokens: `/usage/${output}_tokens`,
    totalTokens: '/usage/total_tokens',
    details: {
      cachedInputTokens: `/usage/${input}_tokens_details/cached_tokens`,
      cacheWriteInputTokens: `/usage/${input}_tokens_details/cache_write_tokens`,
      reasoningOutputTokens: `/usage/${output}_tokens_details/reasoning_tokens`,
    },
  };
}
