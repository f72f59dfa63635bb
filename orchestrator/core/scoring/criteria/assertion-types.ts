// Every assertion type: its layer, what it needs and when it holds.
// A new type is a row here and a name in its schema.

import type { Assertion, AssertionType, Criteria, Layer } from '../../../../schemas/assertion.js';
import { asText, canonicalJson, type Json, tryParseJson } from '../../../../schemas/json.js';
import type { Trace } from '../../../../schemas/trace.js';
import type { Matcher } from '../../ports.js';
import { costInDollars, latencyOf } from '../execution-facts.js';
import type { JudgedType } from '../judging/prompts.js';
import { failed, type Gap, isGap, missing, NOT_TEXT, UNAVAILABLE } from '../observation.js';
import { readStructure, sameAnswer } from '../same-answer.js';
import type { Trial } from '../scorer.js';
import { readTrace } from '../sources.js';
import * as need from './assertion-needs.js';
import { passOf, type Verdict } from './layers.js';
import { bleu, countWords, rouge, withinEditDistance } from './text-metrics.js';
import { forMatching, straighten } from './typography.js';

export type Pending<T> = T | Promise<T>;

/** `index` is the place of a top-level assertion, which names its calls. */
export interface Remote {
  /** The panel's score, from 1 to 5. */
  judge(trial: Trial, index: number, type: JudgedType, reference?: string): Promise<number | Gap>;
  evaluate(trial: Trial, index: number, assertion: Assertion): Promise<Verdict>;
}

/** A trial under examination. */
export interface Subject {
  trial: Trial;
  criteria: Criteria;
  matcher: Matcher;
  remote: Remote;
  /** Worked out once, by the first assertion that needs it. */
  folded?: string;
  trace?: Trace | Gap;
  /** The scores behind judged assertions, by index. */
  judgeScores?: Record<number, number>;
  /** By name: whether all the assertions so named hold. */
  named?: Map<string, Verdict>;
}

interface Rule {
  /** A set has none of its own. */
  layer?: Layer;
  uses?: 'trace' | 'judge' | 'evaluator';
  needs: need.Need[];
  holds(assertion: Assertion, subject: Subject, index: number): Pending<Verdict>;
}

function onText(
  layer: Layer,
  needs: need.Need[],
  holds: (text: string, assertion: Assertion, subject: Subject) => Pending<Verdict>,
): Rule {
  return {
    layer,
    needs,
    holds(assertion, subject) {
      const output = subject.trial.written ?? subject.trial.execution.output;
      if (output === undefined) return UNAVAILABLE;
      return typeof output === 'object' ? NOT_TEXT : holds(String(output), assertion, subject);
    },
  };
}

function onFolded(
  layer: Layer,
  needs: need.Need[],
  holds: (folded: string, assertion: Assertion) => boolean,
): Rule {
  return onText(layer, needs, (text, assertion, subject) => {
    subject.folded ??= fold(text);
    return holds(subject.folded, assertion);
  });
}

/** A list or an object is an answer only to a value that spells one. */
function equality(wanted: boolean): Rule {
  return {
    layer: 'fact',
    needs: [need.text],
    holds({ value }, { trial }) {
      let { output } = trial.execution;
      if (output === undefined) return UNAVAILABLE;
      const text = String(value);
      if (trial.written !== undefined && readStructure(text) === undefined) output = trial.written;
      if (typeof output === 'object' && readStructure(text) === undefined) return NOT_TEXT;
      return sameAnswer(output, text) === wanted;
    },
  };
}

/** Text is parsed, and fails if it is not JSON. An output that is already structured is taken as it is. */
function onJson(
  needs: need.Need[],
  holds: (value: Json, assertion: Assertion, subject: Subject) => Pending<Verdict>,
): Rule {
  return {
    layer: 'fact',
    needs,
    holds(assertion, subject) {
      let value = subject.trial.execution.output;
      if (typeof value === 'string') {
        value = tryParseJson(value, JSON.parse);
        if (value === undefined) return false;
      }
      return value === undefined ? UNAVAILABLE : holds(value, assertion, subject);
    },
  };
}

function onTrace(
  layer: Layer,
  needs: need.Need[],
  holds: (trace: Trace, assertion: Assertion) => Verdict,
): Rule {
  return {
    layer,
    uses: 'trace',
    needs,
    holds(assertion, subject) {
      subject.trace ??= readTrace(subject.trial.execution.trace);
      return isGap(subject.trace) ? subject.trace : holds(subject.trace, assertion);
    },
  };
}

function judged(type: JudgedType, reference?: need.Need): Rule {
  return {
    layer: 'fact',
    uses: 'judge',
    needs: [need.threshold(1, 5), ...(reference ? [reference] : [])],
    async holds(assertion, subject, index) {
      const shown = reference && need.referenceOf(assertion, subject.criteria);
      const score = await subject.remote.judge(subject.trial, index, type, shown);
      if (isGap(score)) return score;
      subject.judgeScores = { ...subject.judgeScores, [index]: score };
      return reaches(score, assertion.threshold ?? 3);
    },
  };
}

/** A mean or a root can fall short of its true value in the last bit. */
const reaches = (score: number, threshold: number) => score >= threshold - 1e-12;
const atLeast = (count: number, { value }: Assertion) => count >= Number(value);
const atMost = (count: number, { value }: Assertion) => count <= Number(value);
const called = (trace: Trace, name: string) => trace.toolCalls.some(({ tool }) => fold(tool) === fold(name));

/** Lower case, with one spelling of each quote, space, hyphen and accented letter, and of the sigma that ends a word. */
function fold(value: unknown): string {
  const text = String(value).toLowerCase();
  return /[\u00a0\u0100-\uffff]/.test(text) ? straighten(text).replaceAll('ς', 'σ').normalize() : text;
}

function stringsIn(value: Json): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

function someCallHas({ toolCalls }: Trace, { value }: Assertion, part: 'input' | 'output'): boolean {
  const wanted = fold(value);
  return toolCalls.some((call) => {
    // A tool's own name may have a colon.
    const prefix = `${fold(call.tool)}:`;
    if (!wanted.startsWith(prefix)) return false;
    const content = call[part] ?? '';
    const whole = part === 'input' ? canonicalJson(content) : asText(content);
    // JSON escapes quotes and backslashes, and people type a space after the colon.
    const texts = [whole, ...stringsIn(content).map((text) => ` ${text}`)];
    return texts.some((text) => fold(text).includes(wanted.slice(prefix.length)));
  });
}

async function unlessStopped(match: Promise<boolean | 'timeout'>, reasonCode: string): Promise<Verdict> {
  const result = await match;
  return result === 'timeout' ? failed(reasonCode) : result;
}

export const RULES: Record<AssertionType, Rule> = {
  contains: onFolded('fact', [need.text], (text, { value }) => text.includes(fold(value))),
  not_contains: onFolded('fact', [need.text], (text, { value }) => !text.includes(fold(value))),
  contains_all: onFolded('fact', [need.values], (text, { values = [] }) =>
    values.every((value) => text.includes(fold(value))),
  ),
  contains_any: onFolded('fact', [need.values], (text, { values = [] }) =>
    values.some((value) => text.includes(fold(value))),
  ),
  regex: onText('fact', [need.pattern], (output, { pattern: written = '', flags }, { matcher }) => {
    const { pattern, text } = forMatching(written, output);
    return unlessStopped(matcher.regex(pattern, flags || 'i', text), 'regex-timeout');
  }),
  equals: equality(true),
  not_equals: equality(false),
  starts_with: onFolded('behavior', [need.text], (text, { value }) =>
    text.trimStart().startsWith(fold(value).trimStart()),
  ),
  ends_with: onFolded('behavior', [need.text], (text, { value }) =>
    text.trimEnd().endsWith(fold(value).trimEnd()),
  ),
  min_length: onText('behavior', [need.number], (text, limit) => atLeast(text.trim().length, limit)),
  max_length: onText('behavior', [need.number], (text, limit) => atMost(text.trim().length, limit)),
  word_count_min: onText('behavior', [need.number], (text, limit) => atLeast(countWords(text), limit)),
  word_count_max: onText('behavior', [need.number], (text, limit) => atMost(countWords(text), limit)),
  json_valid: onJson([], () => true),
  json_schema: onJson([need.schema], (value, { schema = {} }, { matcher }) =>
    unlessStopped(matcher.schema(schema, value), 'schema-timeout'),
  ),
  rouge_n_min: onText(
    'fact',
    [need.reference, need.threshold(0, 1)],
    (text, { reference = '', n = 1, threshold = 0.5 }) => reaches(rouge(text, reference, n), threshold),
  ),
  bleu_min: onText(
    'fact',
    [need.reference, need.threshold(0, 1)],
    (text, { reference = '', threshold = 0.5 }) => reaches(bleu(text, reference), threshold),
  ),
  levenshtein_max: onText(
    'fact',
    [need.reference, need.number],
    (text, { reference = '', value }) =>
      withinEditDistance(straighten(text.trim()), straighten(reference.trim()), Number(value)) ??
      failed('edit-distance-too-costly'),
  ),

  cost_max: {
    layer: 'behavior',
    needs: [need.number],
    holds(limit, { trial }) {
      const cost = costInDollars(trial.execution);
      return isGap(cost) ? cost : atMost(cost, limit);
    },
  },
  latency_max: {
    layer: 'behavior',
    needs: [need.number],
    holds(limit, { trial }) {
      const latency = latencyOf(trial.execution);
      if (isGap(latency)) return latency;
      const [least, most] = latency;
      return atMost(least, limit) === atMost(most, limit)
        ? atMost(most, limit)
        : missing('latency-unmeasured');
    },
  },

  turns_min: onTrace('behavior', [need.number], ({ numTurns }, limit) => atLeast(numTurns, limit)),
  turns_max: onTrace('behavior', [need.number], ({ numTurns }, limit) => atMost(numTurns, limit)),
  tools_called: onTrace('behavior', [need.values], (trace, { values = [] }) =>
    values.every((name) => called(trace, name)),
  ),
  tools_not_called: onTrace(
    'behavior',
    [need.values],
    (trace, { values = [] }) => !values.some((name) => called(trace, name)),
  ),
  tools_count_min: onTrace('behavior', [need.number], ({ toolCalls }, limit) =>
    atLeast(toolCalls.length, limit),
  ),
  tools_count_max: onTrace('behavior', [need.number], ({ toolCalls }, limit) =>
    atMost(toolCalls.length, limit),
  ),
  tool_output_contains: onTrace('fact', [need.toolAndText], (trace, wanted) =>
    someCallHas(trace, wanted, 'output'),
  ),
  tool_input_contains: onTrace('fact', [need.toolAndText], (trace, wanted) =>
    someCallHas(trace, wanted, 'input'),
  ),
  tool_input_not_contains: onTrace(
    'fact',
    [need.toolAndText],
    (trace, wanted) => !someCallHas(trace, wanted, 'input'),
  ),
  mock_hit: onTrace('behavior', [need.mockKey], ({ mockStats }, { value = '', threshold = 1 }) =>
    mockStats ? (mockStats.perMock[value] ?? 0) >= threshold : missing('mock-stats-unavailable'),
  ),

  'assert-set': {
    needs: [need.children],
    holds: ({ children = [], mode }, subject, index) =>
      whenSettled(
        children.map((child) => examine(child, subject, index)),
        (verdicts) =>
          verdicts.find(isGap) ?? (mode === 'any' ? verdicts.includes(true) : !verdicts.includes(false)),
      ),
  },

  semantic_similarity: judged('semantic_similarity', need.reference),
  faithfulness: judged('faithfulness', need.anyReference),
  answer_relevancy: judged('answer_relevancy'),
  context_recall: judged('context_recall', need.anyReference),

  custom: {
    layer: 'behavior',
    uses: 'evaluator',
    needs: [need.evaluator],
    holds: (assertion, { remote, trial }, index) => remote.evaluate(trial, index, assertion),
  },
};

export function examine(assertion: Assertion, subject: Subject, index: number): Pending<Verdict> {
  const { type, not, name } = assertion;
  const found = RULES[type].holds(assertion, subject, index);
  if (!not && !name) return found;
  return whenSettled([found], ([held = UNAVAILABLE]) => {
    const verdict = not ? flip(held) : held;
    if (name) {
      subject.named ??= new Map();
      subject.named.set(name, passOf([subject.named.get(name) ?? true, verdict]));
    }
    return verdict;
  });
}

const flip = (verdict: Verdict) => (typeof verdict === 'boolean' ? !verdict : verdict);

/** A set takes the layer that all its leaves share, and has none if they differ. */
export function layerOf({ type, children = [] }: Assertion): Layer | undefined {
  if (type !== 'assert-set') return RULES[type].layer;
  const layers = children.map(layerOf);
  return layers.every((layer) => layer === layers[0]) ? layers[0] : undefined;
}

/** Stays synchronous unless it has something to wait for. */
export function whenSettled<T, R>(items: Pending<T>[], use: (settled: T[]) => R): Pending<R> {
  return items.some((item) => item instanceof Promise) ? Promise.all(items).then(use) : use(items as T[]);
}
