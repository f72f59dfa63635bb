import { readJsonIn } from '../../../schemas/json-in-text.js';
import type { Scorer } from './scorer.js';

/** Shows a scorer the JSON in a text output. A text that holds none stays as it is. */
export function onParsedOutput(scorer: Scorer): Scorer {
  return {
    ...scorer,
    score(trial) {
      const { output: written } = trial.execution;
      if (typeof written !== 'string') return scorer.score(trial);
      return scorer.score({
        sample: trial.sample,
        execution: { ...trial.execution, output: readJsonIn(written) ?? written },
        written,
        invoke: (...call) => trial.invoke(...call),
        evaluate: (...call) => trial.evaluate(...call),
      });
    },
  };
}
