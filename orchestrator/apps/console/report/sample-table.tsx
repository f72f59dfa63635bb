import type {
  ListSamplesResponse,
  SamplePreview,
  SampleRow,
  SampleScore,
} from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../../../schemas/plan.js';
import { formatOf } from '../../../views/numbers.js';
import { Table } from '../ui/layout.js';
import { Change, Gap } from '../ui/score-status.js';

interface Props {
  plan: Plan;
  list: ListSamplesResponse;
  /** Default: all those of the list. */
  rows?: SampleRow[];
  linkTo?(sampleId: string): string;
  /** Gold, in the order of the rows. Empty while it loads. */
  previews?: SamplePreview[];
  /** The sample that was last open. */
  current?: string;
}

export function SampleTable({ plan, list, rows = list.samples, linkTo, previews, current }: Props) {
  const { metric, variantIds, controlVariantId } = list;
  const { score, difference, unit } = formatOf(plan, metric?.metricId);
  const isYesOrNo = metric?.valueType === 'boolean' && plan.experiment.trials === 1;
  const format = isYesOrNo ? (value: number) => String(value === 1) : score;
  const isPaired = controlVariantId !== undefined;
  const roleOf = (id: string) =>
    id === controlVariantId ? ' (control)' : id === list.treatmentVariantId ? ' (treatment)' : '';
  const labelOf = (id: string) => id + (variantIds.length > 2 ? roleOf(id) : '');
  const headings = ['Sample', ...variantIds.map((id) => `>${labelOf(id)}`), ...(isPaired ? ['>Change'] : [])];
  return (
    <div className={`samples labelled ${previews ? 'previewed' : ''}`}>
      <Table stacked headings={headings}>
        {rows.map(({ sampleId, scores, difference: by, change = 'not compared' }, at) => (
          <tr key={sampleId} aria-current={sampleId === current || undefined}>
            <td className="name">
              {linkTo ? <a href={linkTo(sampleId)}>{sampleId}</a> : sampleId}
              <Preview text={previews?.[at]?.input} />
            </td>
            {scores.map((own) => (
              <td key={own.variantId} className="number" data-label={labelOf(own.variantId)}>
                <Score score={own} format={format} />
                <Preview
                  text={previews?.[at]?.outputs.find(({ variantId }) => variantId === own.variantId)?.text}
                />
              </td>
            ))}
            {isPaired && (
              <td className="number change">
                {by && !isYesOrNo ? <span className="muted">{difference(by) + unit} </span> : null}
                <Change change={change} />
              </td>
            )}
          </tr>
        ))}
      </Table>
    </div>
  );
}

function Preview({ text }: { text?: string }) {
  return (
    text && (
      <small className="preview" title={text}>
        {text}
      </small>
    )
  );
}

function Score({
  score: { status, value, code },
  format,
}: {
  score: SampleScore;
  format(value: number): string;
}) {
  return (
    <>
      {value !== undefined && `${format(value)} `}
      {status !== 'scored' && <Gap status={status} code={code} />}
    </>
  );
}
