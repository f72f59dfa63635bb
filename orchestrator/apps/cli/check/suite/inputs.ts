// Whether an executor takes the kinds of input and artifact that it lists.
import { failed, type MaybeFinding, passed, untested } from './finding.js';
import { INPUTS } from './questions.js';
import { fits } from './replies.js';
import { explain, type Subject } from './subject.js';
import { wireFault } from './wire.js';

export async function checkInputKinds(subject: Subject): Promise<MaybeFinding> {
  const { inputKinds } = subject.capabilities;
  if (subject.kind !== 'executor' || !inputKinds) return undefined;
  // Refusing a made-up question is fair, unless it has answered the same one in another form.
  const isGeneral = Object.values<unknown>(INPUTS).includes(subject.question.input);
  const untried: string[] = [];
  for (const kind of inputKinds) {
    const input = INPUTS[kind];
    const { failure } = fits(subject.descriptor.schemas?.input, input)
      ? await subject.ask({ input })
      : { failure: null };
    if (failure && isGeneral && (kind !== 'json' || wireFault(failure)))
      return failed(
        `An input of the kind "${kind}" failed with ${explain(failure)}.`,
        'Handle it, or take it out of inputKinds.',
      );
    if (failure !== undefined) untried.push(kind);
  }
  if (untried.length === 0) return passed(`It took ${inputKinds.join(', ')}.`);
  return untested(
    `It takes no made-up input of the kind ${untried.join(', ')}.`,
    'Check once with an --input of each.',
  );
}

export async function checkArtifactKinds(subject: Subject): Promise<MaybeFinding> {
  const { artifactKinds } = subject.capabilities;
  if (subject.kind !== 'executor' || !artifactKinds) return undefined;
  for (const artifactKind of artifactKinds) {
    const { failure } = await subject.ask({ artifactKind });
    if (failure)
      return failed(
        `An artifact of the kind "${artifactKind}" failed with ${explain(failure)}.`,
        'Handle it, or take it out of artifactKinds.',
      );
  }
  return passed(`It took ${artifactKinds.join(', ')}. Whether it uses their content cannot be seen.`);
}
