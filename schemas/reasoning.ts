// Servers with no reasoning parser leave a model's thinking in its text, between the model's own tags.
// Services, scorers and the reader of verdicts all find it by these rules, in linear time.
import type { Static } from '@sinclair/typebox';
import { choice } from './fields.js';
import { tryParseJson } from './json.js';

export const REASONING_TAGS = ['think', 'thinking', 'thought', 'reasoning', 'analysis'] as const;
export const ReasoningTag = choice(...REASONING_TAGS);
export type ReasoningTag = Static<typeof ReasoningTag>;

const TAGS: [name: ReasoningTag, open: RegExp, close: RegExp][] = [
  ['think', /<think>/i, /<\/think>/i],
  ['think', /\[think\]/i, /\[\/think\]/i],
  ['think', /<seed:think>/, /<\/seed:think>/],
  ['think', /◁think▷/, /◁\/think▷/],
  ['thinking', /<thinking>/i, /<\/thinking>/i],
  ['thought', /<thought>/i, /<\/thought>/i],
  ['thought', /<\|channel>thought/, /<channel\|>/],
  ['reasoning', /<reasoning>/i, /<\/reasoning>/i],
];

// Harmony, the format of gpt-oss, has channels. A server that drops special tokens leaves only their words.
const CHANNEL = /^\s*(<\|start\|>assistant)?<\|channel\|>|^analysis(?=\S.*assistantfinal)/s;
const FINAL_CHANNEL = /<\|channel\|>final[^\n]{0,40}?<\|message\|>|assistantfinal/;
const MARKUP = /^analysis|<\|channel\|>\w*|<\|start\|>assistant|<\|\w+\|>/g;

interface Split {
  thoughts: string[];
  /** Absent when the model never stopped thinking. */
  answer?: string;
  /** The first thought had only a closing tag. */
  isUnopened?: boolean;
}

export const opensReasoning = (text: string): boolean => TAGS.some(([, open]) => open.test(text));
export const closesReasoning = (text: string): boolean =>
  FINAL_CHANNEL.test(text) || TAGS.some(([, , close]) => close.test(text));

/** Parts a text into the reasoning that it starts with, and the rest. */
export function splitReasoning(text: string, keepTags: ReasoningTag[] = []): Split {
  return CHANNEL.test(text) && !keepTags.includes('analysis')
    ? splitChannels(text)
    : splitBlocks(text, keepTags);
}

/** What a scorer may look for an answer in. Closed blocks further on go too, but JSON and code may quote their tags. */
export function outsideReasoning(text: string): string {
  const { answer = '' } = splitReasoning(text);
  if (/^\s*[[{`]/.test(answer)) return answer;
  return TAGS.reduce((rest, [, open, close]) => {
    const parts = rest.split(close);
    return parts.map((part, at) => (at < parts.length - 1 ? part.split(open, 1)[0] : part)).join('\n');
  }, answer);
}

function splitChannels(text: string): Split {
  const final = FINAL_CHANNEL.exec(text);
  const thoughts = [text.slice(0, final?.index).replace(MARKUP, '')];
  if (!final) return { thoughts };
  return {
    thoughts,
    answer: text.slice(final.index + final[0].length).replace(/<\|(return|end)\|>\s*$/, ''),
    isUnopened: text.startsWith('analysis'),
  };
}

/** A block ends at its first closing tag, so that a tag which is quoted later can hide nothing. */
function splitBlocks(text: string, keepTags: ReasoningTag[]): Split {
  const tags = TAGS.filter(([name]) => !keepTags.includes(name));
  const thoughts: string[] = [];
  const unopened = blockAtStart(text, tags) ? undefined : unopenedBlock(text, tags);
  const isUnopened = unopened !== undefined;
  let answer = text;
  for (let block = unopened ?? blockAtStart(text, tags); block; block = blockAtStart(answer, tags)) {
    const end = block.close.exec(block.rest);
    thoughts.push(block.rest.slice(0, end?.index));
    if (!end) return { thoughts, isUnopened };
    answer = block.rest.slice(end.index + end[0].length).trimStart();
  }
  return { thoughts, answer, isUnopened };
}

function blockAtStart(text: string, tags: typeof TAGS) {
  const trimmed = text.trimStart();
  for (const [, open, close] of tags) {
    const tag = open.exec(trimmed.slice(0, 20));
    if (tag?.index === 0) return { rest: trimmed.slice(tag[0].length), close };
  }
  return undefined;
}

/** The chat templates of DeepSeek-R1 and Qwen3 put the opening tag in the prompt, so it never comes back. */
function unopenedBlock(text: string, tags: typeof TAGS) {
  const tag = tags.find(([, open, close]) => {
    const end = close.exec(text);
    if (!end) return false;
    const before = text.slice(0, end.index);
    return !open.test(before) && !isMention(before.slice(-2), text.slice(end.index + end[0].length));
  });
  return tag && !isJson(text) ? { rest: text, close: tag[2] } : undefined;
}

/** Whether a tag stands in quotes or in the middle of a sentence, as in an answer about such tags. */
function isMention(before: string, after: string): boolean {
  const isQuoted = /[`'"]$/.test(before) && after[0] === before.at(-1);
  return isQuoted || (/\p{L} $/u.test(before) && /^( \p{Ll}|[.,;])/u.test(after));
}

function isJson(text: string): boolean {
  return tryParseJson(text.trim().replace(/^```\w*|```$/g, ''), JSON.parse) !== undefined;
}
