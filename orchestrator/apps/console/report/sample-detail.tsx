import { diffWordsWithSpace } from 'diff';
import type {
  GetSampleResponse,
  ListSamplesResponse,
  SampleTrial,
} from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import { ENCODED_MEDIA } from '../../../../schemas/images.js';
import type { Plan } from '../../../../schemas/plan.js';
import type { CallRecord, ScoreRecord } from '../../../../schemas/record.js';
import type { Sample } from '../../../../schemas/sample.js';
import { explainCode } from '../../../views/causes.js';
import { readConversation } from '../../../views/conversation.js';
import { ownObservations } from '../../../views/pass-rates.js';
import { DROPPED } from '../../../views/samples.js';
import { Card, dotted } from '../ui/layout.js';
import { asText, Folded } from '../ui/values.js';
import { Attempts } from './attempts.js';
import { Said, TraceView } from './conversation.js';
import { Observations } from './observations.js';
import { PassRates } from './pass-rates.js';

/** A diff takes time in the product of length and edits, so past these the outputs are shown plain. */
const MAX_DIFF = { length: 50_000, edits: 1000 };

interface Props {
  plan: Plan;
  content: GetSampleResponse;
  pair: Pick<ListSamplesResponse, 'controlVariantId' | 'treatmentVariantId'>;
  /** What to call the two. */
  roles?: [control: string, treatment: string];
}

function readTrial(
  { variantId, trialIndex, counted, executionJson, scoreJson, callsJson }: SampleTrial,
  sampleCounts: boolean,
) {
  const execution: CallRecord | undefined = executionJson && JSON.parse(executionJson);
  const score: ScoreRecord | undefined = scoreJson && JSON.parse(scoreJson);
  return {
    variantId,
    trialIndex,
    isDropped: sampleCounts && !counted,
    execution,
    score,
    calls: callsJson.map((text): CallRecord => JSON.parse(text)),
  };
}
type Trial = ReturnType<typeof readTrial>;

export function SampleDetail({ plan, content, pair, roles }: Props) {
  const sample: Sample = JSON.parse(content.sampleJson);
  const { sampleId, input, expected, ...rest } = sample;
  const trials = content.trials.map((trial) => readTrial(trial, content.counted));
  const indexes = [...new Set(trials.map(({ trialIndex }) => trialIndex))];
  return (
    <>
      {!content.counted && (
        <p className="banner plain">The run had its verdict before this sample, which is in no estimate.</p>
      )}
      <div className="columns">
        <Card title="Input">
          <Said value={input} />
          {Object.keys(rest).length > 0 && <Folded label={`Other fields of ${sampleId}`} value={rest} />}
        </Card>
        {expected !== undefined && (
          <Card title="Expected">
            <Said value={expected} />
          </Card>
        )}
      </div>
      {indexes.length === 0 && <p className="banner plain">This partial run left the sample out.</p>}
      <PassRates plan={plan} trials={trials} />
      {indexes.map((index) => (
        <Sides
          key={index}
          {...{ plan, sample, pair, roles }}
          trials={trials.filter(({ trialIndex }) => trialIndex === index)}
        />
      ))}
    </>
  );
}

/** The control and the treatment, with what differs marked, and then any other variant. */
function Sides({
  plan,
  sample,
  pair,
  roles = ['control', 'treatment'],
  trials,
}: Omit<Props, 'content'> & { sample: Sample; trials: Trial[] }) {
  const [control, treatment] = [pair.controlVariantId, pair.treatmentVariantId].map((id) =>
    trials.find(({ variantId }) => variantId === id),
  );
  const changes = diffOutputs(control, treatment);
  const isSame = changes?.every(({ added, removed }) => !added && !removed);
  const side = (trial: Trial, role?: string | false, own?: typeof changes) => (
    <Side
      key={trial.variantId}
      {...{ plan, sample, trial }}
      changes={own}
      note={dotted(
        role,
        trial.execution?.supplied && 'supplied, not called',
        own && isSame && 'same output',
        plan.experiment.trials > 1 && `trial ${trial.trialIndex + 1}`,
      )}
    />
  );
  return (
    <div className="columns">
      {control &&
        side(
          control,
          roles[0],
          changes?.filter(({ added }) => !added),
        )}
      {treatment &&
        side(
          treatment,
          control && roles[1],
          changes?.filter(({ removed }) => !removed),
        )}
      {trials.filter((trial) => trial !== control && trial !== treatment).map((trial) => side(trial))}
    </div>
  );
}

function diffOutputs(control?: Trial, treatment?: Trial) {
  const [left, right] = [control?.execution?.output, treatment?.execution?.output];
  if (left === undefined || right === undefined) return undefined;
  if (readConversation(left) || readConversation(right)) return undefined;
  // As JSON unless both are text, so that "4" and 4 differ.
  const write = typeof left === typeof right ? asText : (value: unknown) => JSON.stringify(value, null, 2);
  const [before, after] = [write(left), write(right)];
  if (before.length + after.length > MAX_DIFF.length || ENCODED_MEDIA.test(before + after)) return undefined;
  return diffWordsWithSpace(before, after, { maxEditLength: MAX_DIFF.edits });
}

interface SideProps {
  plan: Plan;
  sample: Sample;
  trial: Trial;
  note: string;
  changes: ReturnType<typeof diffOutputs>;
}

function Side({
  plan,
  sample,
  trial: { variantId, isDropped, execution, score, calls },
  note,
  changes,
}: SideProps) {
  const isLost =
    execution?.callStatus !== 'completed' && !score?.observations.some(({ value }) => value !== undefined);
  return (
    <Card title={variantId} note={note}>
      {isDropped && <p className="banner plain">{DROPPED}</p>}
      <Output execution={execution} changes={changes} />
      {score && !isLost && (
        <Observations plan={plan} sample={sample} observations={ownObservations(plan, score.observations)} />
      )}
      {execution && <Attempts calls={[execution, ...calls]} />}
      {execution?.trace !== undefined && <TraceView trace={execution.trace} />}
    </Card>
  );
}

function Output({ execution, changes }: Pick<Trial, 'execution'> & Pick<SideProps, 'changes'>) {
  if (!execution) return <p className="muted">This call was not made, or never ended.</p>;
  const { callStatus, output, outputDigest, attempts } = execution;
  if (callStatus !== 'completed') {
    const { code = callStatus, message } = attempts.at(-1)?.error ?? {};
    return (
      <div className="banner fault">
        <h2>No output: {explainCode(code) ?? code}</h2>
        <p>{message}</p>
      </div>
    );
  }
  if (output === undefined)
    return (
      <p className="muted">
        The contract's policy did not keep this output. <code>{outputDigest}</code>
      </p>
    );
  if (!changes?.length) return <Said value={output} />;
  return (
    <pre className={typeof output === 'string' ? 'prose' : undefined}>
      {changes.map(({ added, removed, value }, at) =>
        added ? <ins key={at}>{value}</ins> : removed ? <del key={at}>{value}</del> : value,
      )}
    </pre>
  );
}
