// What a service lists under the capability `refuses`: whatever it is sure to fail on, or to send on wrongly.
import type { Artifact } from '../../../schemas/controls.js';
import type { Path } from '../../../schemas/errors.js';
import { HISTORY_RULE, historyOf, isPlainHistory } from '../../../schemas/history.js';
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

/** A data URL, or base64 that starts as a PNG, JPEG, GIF, WebP, WAV or PDF file does. */
const ENCODED_MEDIA =
  /data:(image|audio|video|application)\/[\w.+-]{1,80};base64,[\w+/]{8}|(?<![\w+/])(iVBORw0KGgo|\/9j\/|R0lGOD|UklGR|JVBERi0)[\w+/]{32}/;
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
  checkMedia(descriptor, sample.input, [...path, 'input']);
  checkMedia(descriptor, sample.executionContext, [...path, 'executionContext']);
  const history = refuses(descriptor, 'irregular-histories') && historyOf(sample.input);
  if (history && !isPlainHistory(history)) {
    refuseCapability(
      [...path, 'input'],
      `is a history that ${serviceKey(descriptor)} cannot send; it needs ${HISTORY_RULE}`,
    );
  }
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
  refuseCapability(
    path,
    `holds an image or another file, which ${serviceKey(descriptor)} would send as text that no model sees as one; use an executor that sends it, or if the text is meant, set the service's option mediaAsText: true`,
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
