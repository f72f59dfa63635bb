import type { ExecuteReply } from '../../../../../schemas/calls.js';
import { failed, type MaybeFinding, passed, untested } from './finding.js';
import { marked, mentions } from './load.js';
import type { Question } from './questions.js';
import { contentOf, type Subject, succeeded, times } from './subject.js';

const REPEATS = 4;
const KEEP_APART = "Keep each session's state under its own id, and start it empty.";

export async function checkSessions(subject: Subject): Promise<MaybeFinding> {
  const { openSession } = subject.proxy;
  if (!openSession) return undefined;

  /** Uses a session twice, as a retry does, and leaves it open while `meanwhile` runs. */
  async function beside<T>(question: Partial<Question>, meanwhile: () => Promise<T>) {
    const trial = subject.executeCall(question);
    const attempt = (attemptNumber: number) => ({ ...trial, ...subject.createCall(), attemptNumber });
    const session = succeeded((await openSession?.(trial)) ?? { failure: { code: 'unimplemented' } });
    let first: ExecuteReply;
    let result: T;
    try {
      first = await session.execute(trial);
      await session.execute(attempt(2));
      result = await meanwhile();
    } finally {
      await session.close();
    }
    subject.callCount += 3;
    return { first, result, afterClose: await session.execute(attempt(3)) };
  }
  const askPlainly = async () => succeeded(await subject.ask({}, { patient: false }));

  const alone = new Set((await subject.askEach(times(REPEATS, () => ({})))).map(contentOf));
  const question = marked(subject);
  const { first, result, afterClose } = await beside(question, askPlainly);
  if (!afterClose.failure)
    return failed(
      'It answered in a session that had been closed.',
      'Forget a session in CloseSession, and fail calls to it.',
    );
  if ([result, await askPlainly()].some((answer) => mentions(answer, question.sampleId)))
    return failed("One session's content turned up in another's answer.", KEEP_APART);

  if (alone.size === 1) {
    for (let round = 0; round < REPEATS; round++) {
      if (alone.has(contentOf((await beside({}, askPlainly)).result)))
        return passed('A session answers alike with and without another beside it, and ends when closed.');
    }
    return failed('A new session answers differently while another is open.', KEEP_APART);
  }
  if (mentions(first, question.sampleId)) return passed("One session's content stayed out of the others.");
  return untested(
    `${REPEATS} new sessions gave ${alone.size} different answers, which chance or shared state could explain.`,
    'Pass an --input whose answer does not vary.',
  );
}
