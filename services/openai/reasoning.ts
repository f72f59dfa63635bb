// Servers with no reasoning parser leave a model's thinking in its text, between the model's own tags.
import { tryParseJson } from '../../schemas/json.js';

const TAGS = [
  ['<think>', '</think>'],
  ['[THINK]', '[/THINK]'],
  ['<seed:think>', '</seed:think>'],
  ['◁think▷', '◁/think▷'],
] as const;

export interface Split {
  thoughts: string[];
  /** Absent when the model never stopped thinking. */
  answer?: string;
}

export function splitReasoning(text: string): Split {
  const thoughts: string[] = [];
  let answer = withOpeningTag(text);
  for (;;) {
    const rest = answer.trimStart();
    const tags = TAGS.find(([open]) => rest.startsWith(open));
    if (!tags) return { thoughts, answer: thoughts.length > 0 ? rest : text };
    const [open, close] = tags;
    const end = rest.indexOf(close);
    thoughts.push(rest.slice(open.length, end < 0 ? undefined : end));
    if (end < 0) return { thoughts };
    answer = rest.slice(end + close.length);
  }
}

/** The chat templates of DeepSeek-R1 and Qwen3 put the opening tag in the prompt, so it never comes back. */
function withOpeningTag(text: string): string {
  const tags = TAGS.find(([open, close]) => {
    const end = text.indexOf(close);
    if (end < 0) return false;
    const before = text.slice(0, end);
    return !before.includes(open) && !isMention(before.slice(-2), text.slice(end + close.length));
  });
  return tags && !isJson(text) ? tags[0] + text : text;
}

/** Whether a tag stands in quotes or in the middle of a sentence, as in an answer about such tags. */
function isMention(before: string, after: string): boolean {
  const isQuoted = /[`'"]$/.test(before) && after[0] === before.at(-1);
  return isQuoted || (/\p{L} $/u.test(before) && /^( \p{Ll}|[.,;])/u.test(after));
}

function isJson(text: string): boolean {
  return tryParseJson(text.trim().replace(/^```\w*|```$/g, ''), JSON.parse) !== undefined;
}
