// What `init --from-promptfoo` writes for the evaluator service that it generates.
import type { Json, JsonObject } from './json.js';

export const PROMPTFOO_EVALUATOR = 'evaluator:promptfoo';
export const PROMPTFOO_ECHO = 'executor:echo';

/** A message of a `rubricPrompt`. The output goes between each two of its `parts`. */
export type RubricMessage = { role: string; parts: string[] };

/** An assertion with its templates filled in and its files read. Code is named, and kept with the service. */
export type Assertion = {
  type: string;
  not?: boolean;
  value?: Json;
  threshold?: number;
  weight?: number;
  metric?: string;
  config?: Json;
  transform?: string;
  script?: string;
  grader?: string;
  rubricPrompt?: RubricMessage[];
  /** The members of an `assert-set`. */
  assert?: Assertion[];
};

/** A sample's `evaluationContext.promptfoo`. */
export type Expectation = {
  assert: Assertion[];
  threshold?: number;
  transform?: string;
  /** The rest is there only for scripts. */
  vars?: JsonObject;
  test?: JsonObject;
  prompts?: Record<string, string>;
};

/** What promptfoo does with a provider's answer before a test sees it, in this order. */
export type Reading = {
  /** The answer is a whole HTTP response, for `transformResponse` to read, or the part at a pointer. */
  http?: 'response' | 'part';
  transformResponse?: string;
  parseJson?: boolean;
  transform?: string;
  /** The key in the sample's `prompts`. */
  prompt?: string;
};

/** The options of an `openai` service, and the `config` of a call to it. */
export type Grader = { options: JsonObject; config: JsonObject };
