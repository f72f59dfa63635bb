// Concurrency and cancellation. Timings are noisy, so a fault counts only if every round shows it.
import { randomUUID } from 'node:crypto';
import { type Finding, failed, type MaybeFinding, passed, untested } from './finding.js';
import { type Question, TEXT } from './questions.js';
import { type Answer, contentOf, explain, type Subject, succeeded, times } from './subject.js';

const MAX_CALLS_AT_ONCE = 32;
const ROUNDS = 3;
/** Below these, the network and the scheduler drown what is being measured. */
const MIN_TIMED_MS = 20;
const MIN_CANCELLABLE_MS = 200;

/** A question that carries a token, by which its content is known if it turns up in another's answer. */
export function marked({ question: { input } }: Subject): Partial<Question> & { sampleId: string } {
  const sampleId = `check-${randomUUID().replace(/\d/g, (digit) => 'ghijklmnop'.charAt(Number(digit)))}`;
  return { sampleId, input: input === TEXT ? `${TEXT} (${sampleId})` : input };
}

export const mentions = ({ output, trace, results }: Partial<Answer>, token: string) =>
  JSON.stringify([output, trace, results]).includes(token);

async function unlessRepeated(round: () => Promise<Finding>): Promise<Finding> {
  let finding = await round();
  for (let count = 1; count < ROUNDS && finding.status === 'failed'; count++) finding = await round();
  return finding;
}

export async function checkConcurrency(subject: Subject): Promise<MaybeFinding> {
  const { maxInFlight = 1 } = subject.capabilities;
  if (maxInFlight === 1) return undefined;
  const count = Math.min(maxInFlight, MAX_CALLS_AT_ONCE);
  // A service that answers from a table knows only the plain question.
  const isMarkable = !(await subject.ask(marked(subject))).failure;
  const lower = `lower maxInFlight from ${maxInFlight}`;
  let mixedUp: Finding | undefined;

  const finding = await unlessRepeated(async () => {
    const alone = Math.min(...(await subject.askEach([{}, {}])).map(({ durationMs }) => durationMs));
    const questions: Partial<Question>[] = times(count, (seed) => ({
      ...(isMarkable && marked(subject)),
      seed,
    }));
    const answers = await Promise.all(questions.map((question) => subject.ask(question, { patient: false })));
    const refusals = answers.flatMap(({ failure }) => failure ?? []);
    if (refusals[0])
      return failed(
        `${refusals.length} of ${count} calls at once failed, with ${explain(refusals[0])}.`,
        `Give it the workers and the listen backlog for them, or ${lower}.`,
      );

    if (await areMixedUp(subject, questions, answers))
      mixedUp = failed(
        "Calls made at once changed each other's answers.",
        `Share no state between calls, or ${lower} to 1.`,
      );

    if (isQueue(answers, alone))
      return failed(
        `It took ${count} calls at once, and worked on them one at a time, so their waits count as latency.`,
        `Serve calls in parallel, or ${lower} to 1.`,
      );
    const limit = count < maxInFlight ? ` The rest of its ${maxInFlight} was not tried.` : '';
    return passed(`It answered ${count} calls at once.${limit}`);
  });
  return mixedUp ?? finding;
}

async function areMixedUp(
  subject: Subject,
  questions: Partial<Question>[],
  answers: Answer[],
): Promise<boolean> {
  const hasForeignToken = (answer: Answer, own: number) =>
    questions.some(({ sampleId }, index) => index !== own && sampleId && mentions(answer, sampleId));
  if (answers.some(hasForeignToken)) return true;
  if (subject.capabilities.determinism !== 'deterministic') return false;
  // Answers that vary even alone are the fault of another check.
  const askAlone = async () => (await subject.askEach(questions.slice(0, 4))).map(contentOf).join();
  const alone = await askAlone();
  return alone !== answers.slice(0, 4).map(contentOf).join() && alone === (await askAlone());
}

/** From a queue, replies come a call's length apart. From a busy processor, they come late but together. */
function isQueue(answers: Answer[], aloneMs: number): boolean {
  if (aloneMs < MIN_TIMED_MS || answers.length < 4) return false;
  const ends = answers.map(({ durationMs }) => durationMs).sort((a, b) => a - b);
  const spaced = ends.filter((end, index) => end - (ends[index - 1] ?? 0) > 0.6 * aloneMs);
  return spaced.length > 0.8 * ends.length;
}

export async function checkCancellation(subject: Subject): Promise<MaybeFinding> {
  const { cancellation = 'best-effort', maxInFlight = 1 } = subject.capabilities;
  if (cancellation === 'unsupported') return undefined;
  const durations = (await subject.askEach([{}, {}])).map(({ durationMs }) => durationMs);
  const cancelAfterMs = Math.ceil(Math.min(...durations) / 5);
  const afterCancelling = async (count: number) => {
    await Promise.all(times(count, () => subject.ask({}, { cancelAfterMs })));
    return succeeded(await subject.ask());
  };

  if (cancellation === 'best-effort') {
    if (Math.min(...durations) < MIN_TIMED_MS) return undefined;
    await afterCancelling(1);
    return passed('It went on serving after a cancelled call.');
  }
  if (Math.min(...durations) < MIN_CANCELLABLE_MS)
    return untested(
      'It answers before it can be cancelled.',
      `Pass an --input that takes over ${MIN_CANCELLABLE_MS} ms.`,
    );
  if (maxInFlight > MAX_CALLS_AT_ONCE)
    return untested(
      `It has over ${MAX_CALLS_AT_ONCE} slots to fill.`,
      'Check a copy with a lower maxInFlight.',
    );
  return unlessRepeated(async () => {
    const delayMs = (await afterCancelling(maxInFlight)).durationMs - Math.max(...durations);
    if (delayMs < Math.min(...durations) / 2)
      return passed('Cancelled calls gave up their slots. Whether their work stopped cannot be seen.');
    return failed(
      `After its calls were cancelled, the next waited about ${Math.round(delayMs)} ms for them.`,
      'Stop work when the request closes, or declare cancellation "best-effort".',
    );
  });
}
