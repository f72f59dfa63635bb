// What a service lists under the capability `refuses`: whatever it is sure to fail on, or to send on wrongly.
import type { Artifact } from '../../../schemas/controls.js';
import type { Path } from '../../../schemas/errors.js';
import {
  conversationOf,
  HISTORY_RULE,
  historyOf,
  isPlainHistory,
  readTurns,
  TOOL_HISTORY_RULE,
  type Turn,
} from '../../../schemas/history.js';
import { ENCODED_MEDIA, takeImages } from '../../../schemas/images.js';
import { isObject, type Json, resolvePointer } from '../../../schemas/json.js';
import type { Plan } from '../../../schemas/plan.js';
import type { Sample } from '../../../schemas/sample.js';
import { type Descriptor, type Refusal, serviceKey } from '../../../schemas/service.js';
import { refuseCapability } from './checks.js';
import { findStrictBreach } from './strict-schema.js';

const NAME = String.raw`[\p{L}_][\p{L}\d_.-]{0,63}`;
/** `{{name}}`, `${name}` and `{name}`, but not JSON, `\boxed{x}`, `x^{n}` or `/users/{id}`. */
export const BRACED_NAME = new RegExp(
  String.raw`\{\{ *${NAME} *(\|[^{}\n]{1,64})?\}\}|(?<![\w\\/^{}])\$?\{${NAME}\}`,
  'u',
);
const MARKDOWN_CODE = /```.*?```|`[^`\n]*`/gs;

const MEDIA_PARTS: Json[] = ['image_url', 'input_image', 'input_audio', 'input_file'];

export const refuses = ({ capabilities }: Descriptor, what: Refusal) => capabilities?.refuses?.includes(what);

export function checkVariantRefusals(variant: Plan['variants'][number], path: Path): void {
  const { artifact, runtimeContext } = variant;
  const { descriptor } = variant.runtime;
  const name = serviceKey(descriptor);
  const placeholder =
    artifact &&
    variant.template === undefined &&
    refuses(descriptor, 'placeholders') &&
    findPlaceholder(artifact);
  if (placeholder) {
    refuseCapability(
      [...path, 'artifact', 'content'],
      `holds ${placeholder}, which ${name} would send unexpanded; a prompt takes placeholders such as {{input}} and {{input.COLUMN}}. If it is meant as written, set template: false`,
    );
  }
  if (runtimeContext && refuses(descriptor, 'runtime-context')) {
    refuseCapability(
      [...path, 'runtimeContext'],
      `would not be sent by ${name}; remove it, or give it a place in the service's request`,
    );
  }
  checkMedia(descriptor, artifact?.content, [...path, 'artifact', 'content']);
  checkMedia(descriptor, runtimeContext?.values, [...path, 'runtimeContext', 'values']);
}

export function checkSampleRefusals(descriptor: Descriptor, sample: Sample, path: Path): void {
  if (!descriptor.capabilities?.refuses) return;
  const { input, executionContext } = sample;
  const [takesImages, takesTools] = ['images', 'tool-histories'].map((what) =>
    descriptor.capabilities?.additions?.includes(what),
  );
  const history = (takesImages ? conversationOf : historyOf)(input);
  const turns = history && readTurns(history);
  if (
    history &&
    refuses(descriptor, 'irregular-histories') &&
    !(takesTools ? turns : isPlainHistory(history))
  ) {
    refuseCapability(
      [...path, 'input'],
      `is a history that ${serviceKey(descriptor)} cannot send; it needs ${takesTools ? TOOL_HISTORY_RULE : HISTORY_RULE}`,
    );
  }
  if (takesTools && !history && isToolRequest(input)) {
    refuseCapability(
      [...path, 'input'],
      `is a request with tools, which ${serviceKey(descriptor)} would send as text; give only its messages, in the form of chat completions, and put the tools in the variant's config`,
    );
  }
  checkMedia(descriptor, takesImages ? sentAsText(input, turns) : input, [...path, 'input']);
  checkMedia(descriptor, executionContext, [...path, 'executionContext']);
}

/** `{messages, tools}`, or the items of `/v1/responses`. */
function isToolRequest(input: Json): boolean {
  if (isObject(input)) return Array.isArray(input.tools) && historyOf(input.messages ?? null) !== undefined;
  return Array.isArray(input) && input.some((item) => isObject(item) && item.type === 'function_call_output');
}

/** What is left of an input once the user's images are taken out. */
function sentAsText(input: Json, turns: Turn[] | undefined): Json {
  if (!turns) return JSON.parse(takeImages(JSON.stringify(input)).text);
  return turns.flatMap(({ role, content, toolCalls = [] }) => [
    ...content.flatMap((part) =>
      typeof part !== 'string' ? [] : role === 'user' ? takeImages(part).text : part,
    ),
    ...toolCalls.map((call) => call.arguments),
  ]);
}

export function checkOutputSchema(descriptor: Descriptor, config: Json | undefined, path: Path): void {
  const format = refuses(descriptor, 'loose-schemas') && resolvePointer(config, '/outputFormat');
  if (!isObject(format) || !isObject(format.schema) || format.strict === false) return;
  const breach = findStrictBreach(format.schema);
  if (!breach) return;
  refuseCapability(
    [...path, 'outputFormat', 'schema', ...breach.at],
    `${breach.problem}. ${serviceKey(descriptor)} sends the schema as strict, and OpenAI would reject it`,
  );
}

export const isLiteral = ({ metadata }: Artifact) => resolvePointer(metadata, '/literal') === true;

function findPlaceholder(artifact: Artifact): string | undefined {
  const { kind, content } = artifact;
  if (!content || isLiteral(artifact)) return undefined;
  // A skill shows code, whereas a prompt often puts its placeholder between backticks.
  return BRACED_NAME.exec(kind === 'prompt' ? content : content.replace(MARKDOWN_CODE, ''))?.[0];
}

function checkMedia(descriptor: Descriptor, value: Json | undefined, path: Path): void {
  if (!refuses(descriptor, 'media') || !holdsMedia(value)) return;
  const fix = descriptor.capabilities?.additions?.includes('images')
    ? 'put an image in the input, as a data URL such as data:image/png;base64,... on one line'
    : 'use an executor that sends it';
  refuseCapability(
    path,
    `holds an image or another file, which ${serviceKey(descriptor)} would send as text that no model sees as one; ${fix}, or if the text is meant, set the service's option mediaAsText: true`,
  );
}

function holdsMedia(value: Json | undefined): boolean {
  if (typeof value === 'string') return ENCODED_MEDIA.test(value);
  if (typeof value !== 'object' || value === null) return false;
  const isPart =
    isObject(value) &&
    (MEDIA_PARTS.includes(value.type ?? null) || (value.type === 'image' && isObject(value.source)));
  return isPart || Object.values(value).some(holdsMedia);
}
