import type {
  ListSamplesResponse,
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
}

export function SampleTable({ plan, list, rows = list.samples, linkTo }: Props) {
  const { metric, variantIds, controlVariantId } = list;
  const { score, difference, unit } = formatOf(plan, metric?.metricId);
  const isYesOrNo = metric?.valueType === 'boolean' && plan.experiment.trials === 1;
  const format = isYesOrNo ? (value: number) => String(value === 1) : score;
  const isPaired = controlVariantId !== undefined;
  const headings = [
    'Sample',
    ...variantIds.map((id) => `>${id}`),
    ...(isPaired
      ? [variantIds.length > 2 ? `>${list.treatmentVariantId} vs ${controlVariantId}` : '>Change']
      : []),
  ];
  return (
    <Table headings={headings}>
      {rows.map((row) => (
        <tr key={row.sampleId}>
          <td>{linkTo ? <a href={linkTo(row.sampleId)}>{row.sampleId}</a> : row.sampleId}</td>
          {row.scores.map((own) => (
            <td key={own.variantId} className="number">
              <Score score={own} format={format} />
            </td>
          ))}
          {isPaired && (
            <td className="number">
              {row.difference && !isYesOrNo ? (
                <span className="muted wide">{difference(row.difference) + unit} </span>
              ) : null}
              <Change change={row.change ?? 'not compared'} />
            </td>
          )}
        </tr>
      ))}
    </Table>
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
