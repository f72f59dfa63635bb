import type { ExecuteReply } from '../../schemas/calls.js';
import { isObject, type Json } from '../../schemas/json.js';

const MAX_MESSAGE_CHARS = 1000;
const MASK = '***';
const ENTITIES: Record<string, string> = { '&': 'amp', '<': 'lt', '>': 'gt', '"': 'quot', "'": 'apos' };

const ECHOED = {
  code: 'credential-echoed',
  message: 'The output holds a credential of the service, which is masked here; keep it out of the answer.',
};

export type Mask = (text: string) => string;

/**
 * Makes a diagnostic fit to keep. It masks first, since a secret that was cut in two would no longer match.
 */
export function createMask(secrets: readonly string[]): Mask {
  const hide = createHider(secrets);
  return (text) => {
    const masked = hide(text).replace(/\b(Bearer|Basic)( +|%20)[\w.~+/=%\\-]+/gi, `$1 ${MASK}`);
    const short = masked.length > MAX_MESSAGE_CHARS ? `${masked.slice(0, MAX_MESSAGE_CHARS)}…` : masked;
    return short.toWellFormed();
  };
}

/**
 * Masks a reply's output and trace. An output that this changes fails its call, since a score of the masked
 * text would not be a score of the answer.
 */
export function createReplyMask(credentials: readonly string[]) {
  // Local servers take keys such as "ollama" or "not-needed", which an answer may hold by chance.
  const distinctive = credentials.filter((each) => each.length >= (/\d/.test(each) ? 8 : 16));
  const hide = createHider(distinctive);
  return <Reply extends ExecuteReply>(reply: Reply): Reply => {
    if (distinctive.length === 0) return reply;
    const trace = reply.trace && mapTexts(reply.trace, hide);
    const output = reply.output && mapTexts(reply.output, hide);
    const isEchoed = JSON.stringify(output) !== JSON.stringify(reply.output);
    return {
      ...reply,
      ...(trace && { trace }),
      ...(isEchoed && { output, failure: reply.failure ?? ECHOED }),
    };
  };
}

/** For a reply whose failure, with its code, is in a program's own words too. */
export function createWholeReplyMask(credentials: readonly string[]) {
  const mask = createMask(credentials);
  const maskReply = createReplyMask(credentials);
  return <Reply extends ExecuteReply>(reply: Reply): Reply => {
    if (!reply.failure || credentials.length === 0) return maskReply(reply);
    const { code, message } = reply.failure;
    const isEchoed = maskReply({ output: code }).output !== code;
    const failure = {
      ...reply.failure,
      code: isEchoed ? ECHOED.code : code,
      message: message && mask(message),
    };
    return maskReply({ ...reply, failure });
  };
}

function mapTexts(value: Json, change: Mask): Json {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => [change(key), mapTexts(field, change)]),
  );
}

function createHider(secrets: readonly string[]): Mask {
  const patterns = [...new Set(secrets.filter(Boolean).flatMap((secret) => [secret, ...encodingsOf(secret)]))]
    .sort((a, b) => b.length - a.length)
    .map((text) => new RegExp(text.toWellFormed().replace(/[^a-z\d]/giu, anySpellingOf), 'gi'));
  return (text) => patterns.reduce((rest, pattern) => rest.replace(pattern, MASK), text);
}

/** In hex, and in base64 at each of the three offsets, less the characters shared with its neighbours. */
function encodingsOf(secret: string): string[] {
  const bytes = Buffer.from(secret);
  if (bytes.length < 8) return [];
  const base64 = [0, 1, 2].flatMap((offset) => {
    const shifted = Buffer.concat([Buffer.alloc(offset), bytes]);
    const own = [Math.ceil((offset * 4) / 3), Math.floor((shifted.length * 4) / 3)];
    return [shifted.toString('base64').slice(...own), shifted.toString('base64url').slice(...own)];
  });
  return [bytes.toString('hex'), ...base64];
}

/**
 * A pattern for one character as it is, or as JSON, a URL or HTML writes it, also within another such text.
 * Encoders disagree on which punctuation they escape, and leave letters and digits alone.
 */
function anySpellingOf(character: string): string {
  const hex = (code: number, width: number) => code.toString(16).padStart(width, '0');
  const units = character.split('').map((unit) => hex(unit.charCodeAt(0), 4));
  const bytes = Array.from(Buffer.from(character), (byte) => hex(byte, 2));
  const point = character.codePointAt(0) ?? 0;
  const entities = [`#0*${point}`, `#x0*${hex(point, 1)}`, ...[ENTITIES[character] ?? []].flat()];
  const spellings = [
    units.map((unit) => `\\\\{1,4}u${unit}`).join(''),
    bytes.map((byte) => `(?:%(?:25)?|\\\\{1,4}x)${byte}`).join(''),
    `(?:&|&amp;|\\\\u0026)(?:${entities.join('|')});`,
    `\\\\{0,7}${units.map((unit) => `\\u${unit}`).join('')}`,
    ...(character < ' ' ? ['\\\\{1,4}[bfnrt]'] : []),
    ...(character === ' ' ? ['\\+'] : []),
    // A query that was not escaped has its plus signs read as spaces.
    ...(character === '+' ? [' '] : []),
  ];
  return `(?:${spellings.join('|')})`;
}
