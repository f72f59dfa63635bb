// What a file of samples asks for, which decides how `eval` scores it.
import { RULES } from '../../../core/scoring/criteria/assertion-types.js';
import { checkCriteria, criteriaOf, hasCriteria } from '../../../core/scoring/criteria/check-criteria.js';
import { readDataset } from '../../files/dataset.js';
import { placeIssues } from '../../files/place.js';

export interface Survey {
  samples: number;
  withCriteria: number;
  withExpected: number;
  isJudged: boolean;
  /** Some sample has mocks or a list of tools. */
  limitsTools: boolean;
}

export async function surveySamples(file: string): Promise<Survey> {
  const survey: Survey = {
    samples: 0,
    withCriteria: 0,
    withExpected: 0,
    isJudged: false,
    limitsTools: false,
  };
  const reader = readDataset(file, { root: '.' });
  for await (const sample of reader.samples) {
    try {
      checkCriteria(sample, []);
    } catch (error) {
      throw placeIssues(error, (path) => reader.placeOf(survey.samples, path));
    }
    const { assertions = [], rubric } = criteriaOf(sample);
    survey.samples++;
    if (hasCriteria(sample)) survey.withCriteria++;
    if (sample.expected !== undefined) survey.withExpected++;
    survey.isJudged ||= rubric !== undefined || assertions.some(({ type }) => RULES[type].uses === 'judge');
    survey.limitsTools ||= Boolean(sample.controls?.mockInterception ?? sample.controls?.allowedTools);
  }
  return survey;
}
