import { failed, type MaybeFinding, passed, untested } from './finding.js';
import { contentOf, type Subject, times } from './subject.js';

/** A fair coin gets through either check less than once in a hundred times. */
const REPEATS = 8;

export async function checkDeterminism(subject: Subject): Promise<MaybeFinding> {
  if (subject.capabilities.determinism !== 'deterministic') return undefined;
  const distinct = new Set((await subject.askEach(times(REPEATS, () => ({})))).map(contentOf)).size;
  if (distinct === 1) return passed(`${REPEATS} equal calls got equal answers.`);
  return failed(
    `${REPEATS} equal calls got ${distinct} different answers.`,
    'Declare determinism "stochastic", or remove what varies.',
  );
}

export async function checkSeeds(subject: Subject): Promise<MaybeFinding> {
  const { seedControl = 'unsupported' } = subject.capabilities;
  if (subject.kind !== 'executor' || seedControl === 'unsupported') return undefined;
  const seeds = times(REPEATS, (seed) => ({ seed }));
  const first = (await subject.askEach(seeds)).map(contentOf);
  // In another order, so that answers which merely go round in a cycle do not line up.
  const second = (await subject.askEach(seeds.toReversed())).map(contentOf).reverse();
  const broken = first.filter((content, index) => content !== second[index]).length;
  if (broken > 0)
    return failed(
      `${broken} of ${REPEATS} seeds gave another answer the second time.`,
      'Derive all randomness from trialSeed, or declare seedControl "unsupported".',
    );
  if (new Set(first).size > 1)
    return passed(`${REPEATS} seeds each repeated their answer, and the answers differ.`);
  return untested(`All ${REPEATS} seeds gave one answer.`, 'Pass an --input whose answer varies.');
}
