// Scores one output against one test.
import { asText, isObject, type Json, tryParseJson } from '../../schemas/json.js';
import type { Assertion, Expectation, Reading } from '../../schemas/promptfoo.js';
import { CHECKS } from './checks.js';
import { messageOf, type Outcome, outcomeOf, textOf, Unscored } from './outcome.js';
import { readGrade, rubricMessages } from './rubric.js';
import { scriptOutcome } from './scripts.js';
import { Tally } from './tally.js';

export interface Row {
  output: Json;
  expectation: Expectation;
  reading: Reading;
  facts: Json;
  run(script: string | undefined, args: unknown[]): Promise<unknown>;
  /** A reply that `read` throws on is not kept for the row's next attempt. */
  ask(grader: string | undefined, messages: Json, read: (reply: Json) => Outcome): Promise<Outcome>;
}

export async function scoreRow(row: Row) {
  const { assert, threshold, transform, vars = {}, test, prompts } = row.expectation;
  const prompt = prompts?.[row.reading.prompt ?? ''];
  const shownTest = guarded({ ...test, vars, threshold }, 'context.test', ['assert', 'options', 'provider']);
  const details: Json[] = [];

  async function transformed(script: string | undefined, output: unknown) {
    return script ? await mustReturn(row.run(script, [output, guarded({ vars })])) : output;
  }

  async function check(assertion: Assertion, given: unknown): Promise<Outcome> {
    const { type, script, config, not = false } = assertion;
    const output = await transformed(assertion.transform, given);
    const context = guarded({ vars, prompt, config, test: shownTest });
    if (type === 'javascript' || type === 'python')
      return scriptOutcome(() => row.run(script, [output, context]), assertion);
    if (type === 'llm-rubric')
      return row.ask(assertion.grader, rubricMessages(textOf(output), assertion), (reply) =>
        readGrade(reply, assertion),
      );
    const holds = CHECKS.get(type);
    if (!holds) throw new Unscored('assertion-unknown', `There is no assertion of the type "${type}".`);
    return outcomeOf(holds(textOf(output), assertion, row.facts) !== not);
  }

  async function tallyOf(assertions: Assertion[], output: unknown): Promise<Tally> {
    const tally = new Tally();
    // Sets are added last, as in promptfoo: the order of a sum can tip a threshold.
    for (const assertion of assertions.filter((each) => !each.assert)) {
      const outcome = await check(assertion, output);
      const { pass, score, reason } = outcome;
      const type = `${assertion.not ? 'not-' : ''}${assertion.type}`;
      details.push({ type, pass, score, ...(reason && { reason: reason.toWellFormed() }) });
      tally.add(assertion, outcome);
    }
    for (const set of assertions) {
      const members = set.assert && (await tallyOf(set.assert, output));
      if (members) tally.add(set, members.outcome(set.threshold), members);
    }
    return tally;
  }

  const answer = await transformed(row.reading.transform, await answerOf(row));
  const tally = await tallyOf(assert, await transformed(transform, answer));
  return { ...(assert.length > 0 ? tally.outcome(threshold) : outcomeOf(true)), named: tally.named, details };
}

async function answerOf({ output, reading: { http, transformResponse, parseJson }, run }: Row) {
  if (!http && !parseJson) return output;
  const json = typeof output === 'string' ? tryParseJson(output, JSON.parse) : undefined;
  if (parseJson) return json ?? output;
  if (http === 'response' && !transformResponse) return json || output;
  const value = transformResponse
    ? ((await mustReturn(run(transformResponse, [json || null, output, guarded({})]))) as Json)
    : output;
  // An object with either of these fields stands for a provider's whole reply.
  if (!isObject(value) || !('output' in value || 'error' in value)) return value;
  if (value.error || value.output == null) throw new Unscored('response-failed', asText(value.error ?? ''));
  return value.output;
}

/** A script that reads what only promptfoo has would otherwise fail its assertion, and look like a wrong answer. */
function guarded(
  context: object,
  place = 'context',
  absent = ['prompt', 'provider', 'providerResponse', 'logProbs', 'metadata', 'response'],
): object {
  for (const name of absent.filter((each) => !(each in context)))
    Object.defineProperty(context, name, {
      get() {
        throw new Unscored('context-unavailable', `A script read ${place}.${name}, which it is not given.`);
      },
    });
  return context;
}

async function mustReturn(call: Promise<unknown>): Promise<unknown> {
  const value = await call.catch((error: unknown) => {
    throw error instanceof Unscored ? error : new Unscored('transform-failed', messageOf(error));
  });
  if (value == null) throw new Unscored('transform-failed', 'The transform returned nothing.');
  return value;
}
