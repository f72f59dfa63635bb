import { explainOutcome } from '../../../views/outcome.js';
import { explainSources } from '../../../views/reuse.js';
import { toneOf } from '../ui/tone.js';
import { Agreement } from './agreement.js';
import { Baseline } from './baseline.js';
import { Calls } from './calls.js';
import { Cohorts } from './cohorts.js';
import { Failures } from './failures.js';
import { Forest } from './forest.js';
import { Labels } from './labels.js';
import { Race } from './race.js';
import { Ranking } from './ranking.js';
import { Reuse } from './reuse.js';
import type { Reported } from './run-data.js';
import { Scores } from './scores.js';
import { Tallies } from './tallies.js';

export function Overview(props: Reported) {
  const { plan, report } = props;
  const { kind, label, sentences } = explainOutcome(plan, report);
  const [reason, ...rest] = sentences;
  const sources = explainSources(plan, report);
  const tone = toneOf(kind, report.decision !== undefined);
  return (
    <>
      <section className={`banner verdict ${tone}`} aria-label="Verdict">
        <h2>{label}</h2>
        <p className="lead">{reason}</p>
        {rest.length > 0 && <p>{rest.join(' ')}</p>}
        {sources.length > 0 && <p>{sources.join(' ')}</p>}
      </section>
      <Ranking {...props} />
      <Race {...props} />
      <Forest {...props} tone={tone} />
      <Labels {...props} />
      <Baseline {...props} />
      <Failures {...props} />
      <Scores {...props} />
      <Cohorts {...props} />
      <Tallies {...props} />
      <Calls {...props} />
      <Reuse {...props} />
      <Agreement {...props} />
    </>
  );
}
