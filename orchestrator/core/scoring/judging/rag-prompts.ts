// What a judge is asked about a retrieving app. As in prompts.ts, one changed byte is a new instrument.
import { ASSERTION_RUBRICS, createTemplate, type Template } from './prompts.js';

const PASSAGES =
  'This time "output" is not an answer. It is the numbered list of the passages that the system retrieved for "input", and "reference" is the right answer.';

export const RAG_QUESTIONS = {
  faithfulness: {
    note: '"context" lists the passages that the system retrieved before it answered. It is evidence too.',
    rubric:
      'What share of the claims in the output does the context support? Use no knowledge of your own. 5: all, or the output makes no claim. 4: most. 3: about half. 2: few. 1: none, or the context contradicts the central one.',
  },
  answerRelevance: { note: undefined, rubric: ASSERTION_RUBRICS.answer_relevancy },
  contextRecall: {
    note: PASSAGES,
    rubric:
      'Find the facts in the reference. What share of them do the passages state? Use no knowledge of your own. 5: all. 4: most. 3: about half. 2: few. 1: none.',
  },
  contextPrecision: {
    note: PASSAGES,
    rubric: 'The passage with this number holds something that helps to reach the reference.',
  },
};
export type RagMeasure = keyof typeof RAG_QUESTIONS;

export function ragTemplate(measure: RagMeasure): Template {
  return createTemplate(`rag-${measure}`, {
    ...RAG_QUESTIONS[measure],
    lengthDebias: true,
    hasPassFail: measure === 'contextPrecision',
  });
}
