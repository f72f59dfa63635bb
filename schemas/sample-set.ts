// `omk.eval-sample-set/v3`, the sample format of OMK (oh-my-knowledge).
import { type Static, Type } from '@sinclair/typebox';
import { MockMatch, Requirements } from './controls.js';
import {
  choice,
  digest,
  flag,
  id,
  json,
  jsonObject,
  list,
  literal,
  optional,
  strict,
  tagged,
  text,
} from './fields.js';
import type { JsonObject } from './json.js';

export const SAMPLE_SET_VERSION = 'omk.eval-sample-set/v3';

const filled = Type.String({ minLength: 1 });
const name = Type.String({ maxLength: 256, pattern: '\\S', title: 'text that is not blank' });
const said = { messageId: name, content: text };

const Message = tagged(
  'role',
  strict({ role: literal('system'), ...said }),
  strict({ role: literal('user'), ...said }),
  strict({
    role: literal('assistant'),
    ...said,
    toolCalls: optional(list(strict({ toolCallId: name, name, arguments: jsonObject }), 1)),
  }),
  strict({ role: literal('tool'), ...said, toolCallId: name }),
);

const Input = tagged(
  'inputKind',
  strict({ inputKind: literal('text'), text: filled }),
  strict({
    inputKind: literal('json'),
    value: json,
    schemaDocument: jsonObject,
    schema: strict({
      schemaVersion: filled,
      schemaUri: Type.String({ pattern: '^[A-Za-z][A-Za-z0-9+.-]*:', title: 'a URI with a scheme' }),
      schemaDigest: digest,
    }),
  }),
  strict({ inputKind: literal('messages'), interactionMode: literal('history'), messages: list(Message, 1) }),
);
export type AuthoredInput = Static<typeof Input>;

const reply = Type.Unsafe<string | JsonObject>({ type: ['string', 'object'] });

const Mock = strict({
  tool: filled,
  match: optional(MockMatch),
  return: optional(reply),
  return_file: optional(filled, 'Relative to the sample file.'),
  return_seq: optional(list(reply, 1), 'One reply per hit; the last repeats.'),
});
export type Mock = Static<typeof Mock>;

const Environment = strict({
  cli_available: optional(list(filled)),
  files_available: optional(list(filled)),
  notes: optional(text),
});
export type Environment = Static<typeof Environment>;

const AuthoredSample = strict({
  sampleId: id,
  input: Input,
  executionContext: optional(
    strict({
      cwd: optional(filled, "A directory to copy for each trial, relative to the contract's."),
      allowedTools: optional(list(filled)),
      mocks: optional(list(Mock, 1)),
      mocksStrict: optional(flag, 'Whether a tool call that no mock matches is denied. Default true.'),
      environment: optional(Environment, 'Told to the model before the task. Nothing is created.'),
      data: optional(json, 'Handed to the executor.'),
    }),
  ),
  expected: optional(json),
  evaluationContext: optional(
    // `checkCriteria` checks what each of these holds.
    strict({
      assertions: optional(list(jsonObject)),
      checks: optional(list(jsonObject, 1)),
      rubric: optional(jsonObject),
      reference: optional(text),
    }),
  ),
  annotations: optional(
    strict({
      capability: optional(list(filled)),
      difficulty: optional(choice('easy', 'medium', 'hard')),
      construct: optional(filled),
      provenance: optional(choice('human', 'llm-generated', 'production-trace')),
      covers: optional(
        list(
          strict({
            targetKind: choice(
              'skill',
              'skill_file',
              'frontmatter',
              'reference',
              'script',
              'hard_rule',
              'workflow',
              'workflow_node',
            ),
            ref: filled,
          }),
        ),
      ),
      tripwire: optional(flag),
    }),
  ),
});
export type AuthoredSample = Static<typeof AuthoredSample>;

export const SampleSet = strict({
  schemaVersion: literal(SAMPLE_SET_VERSION),
  requires: optional(Requirements),
  samples: list(AuthoredSample, 1),
});
export type SampleSet = Static<typeof SampleSet>;
