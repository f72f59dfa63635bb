// Servers with no reasoning parser leave a model's thinking in its text, between the model's own tags.
import type { ExecuteReply } from '../../schemas/calls.js';
import { tryParseJson } from '../../schemas/json.js';
import type { ReasoningTag } from './options.js';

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
}

export interface ReasonedReply extends ExecuteReply {
  output?: string;
  trace?: { reasoning: string };
}

/** A model's text as a reply, with its reasoning in the trace. `thoughts` is what the server has set apart. */
export function withoutReasoning(
  text: string,
  keepTags: ReasoningTag[] = [],
  thoughts: string[] = [],
): ReasonedReply {
  const isHarmony = CHANNEL.test(text) && !keepTags.includes('analysis');
  const split = isHarmony ? splitChannels(text) : splitBlocks(text, keepTags);
  const reasoning = [...thoughts, ...split.thoughts].join('\n\n').trim().toWellFormed();
  const reply = { output: split.answer, ...(reasoning && { trace: { reasoning } }) };
  const failed = (code: string, message: string) => ({ ...reply, failure: { code, message } });
  if (split.answer === undefined)
    return failed('output-truncated', 'The model did not close its reasoning block; allow it more tokens.');
  if (split.thoughts.length > 0 && !split.answer.trim())
    return failed(
      'output-missing',
      'Nothing follows the reasoning; if that is the answer, set keepTags (for http, reasoning: keep).',
    );
  return reply;
}

function splitChannels(text: string): Split {
  const final = FINAL_CHANNEL.exec(text);
  const thoughts = [text.slice(0, final?.index).replace(MARKUP, '')];
  if (!final) return { thoughts };
  return {
    thoughts,
    answer: text.slice(final.index + final[0].length).replace(/<\|(return|end)\|>\s*$/, ''),
  };
}

function splitBlocks(text: string, keepTags: ReasoningTag[]): Split {
  const tags = TAGS.filter(([name]) => !keepTags.includes(name));
  const thoughts: string[] = [];
  let rest = text;
  let close = tags.some(([, open]) => opens(text, open)) ? undefined : unopenedTag(text, tags);
  for (;;) {
    if (close) {
      const end = close.exec(rest);
      thoughts.push(rest.slice(0, end?.index));
      if (!end) return { thoughts };
      rest = rest.slice(end.index + end[0].length).trimStart();
    }
    const tag = tags.find(([, open]) => opens(rest, open));
    if (!tag) return { thoughts, answer: rest };
    rest = rest.trimStart().replace(tag[1], '');
    close = tag[2];
  }
}

const opens = (text: string, open: RegExp) => text.trimStart().slice(0, 20).search(open) === 0;

/** The chat templates of DeepSeek-R1 and Qwen3 put the opening tag in the prompt, so it never comes back. */
function unopenedTag(text: string, tags: typeof TAGS): RegExp | undefined {
  const tag = tags.find(([, open, close]) => {
    const end = close.exec(text);
    if (!end) return false;
    const before = text.slice(0, end.index);
    return !open.test(before) && !isMention(before.slice(-2), text.slice(end.index + end[0].length));
  });
  return tag && !isJson(text) ? tag[2] : undefined;
}

/** Whether a tag stands in quotes or in the middle of a sentence, as in an answer about such tags. */
function isMention(before: string, after: string): boolean {
  const isQuoted = /[`'"]$/.test(before) && after[0] === before.at(-1);
  return isQuoted || (/\p{L} $/u.test(before) && /^( \p{Ll}|[.,;])/u.test(after));
}

function isJson(text: string): boolean {
  return tryParseJson(text.trim().replace(/^```\w*|```$/g, ''), JSON.parse) !== undefined;
}
