import { readJsonIn } from '../../../schemas/json-in-text.js';
import { outsideReasoning } from '../../../schemas/reasoning.js';
import type { CallRecord } from '../../../schemas/record.js';
import type { Scorer } from './scorer.js';

export const withParsedOutput = (call: CallRecord): CallRecord =>
  typeof call.output === 'string'
    ? { ...call, output: readJsonIn(outsideReasoning(call.output)) ?? call.output }
    : call;

/** Shows a scorer the JSON in a text output. A text that holds none stays as it is. */
export function onParsedOutput(scorer: Scorer): Scorer {
  return {
    ...scorer,
    score(trial) {
      const { execution, control } = trial;
      const written = typeof execution.output === 'string' ? execution.output : undefined;
      return scorer.score({
        sample: trial.sample,
        execution: withParsedOutput(execution),
        control: typeof control === 'object' ? withParsedOutput(control) : control,
        written,
        invoke: (...call) => trial.invoke(...call),
        evaluate: (...call) => trial.evaluate(...call),
      });
    },
  };
}
