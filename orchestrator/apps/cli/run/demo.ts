import { AuditService } from '../../../../proto/gen/evalmesh/v1/audit_service_pb.js';
import { EvalmeshError } from '../../../../schemas/errors.js';
import { countOf } from '../../../views/numbers.js';
import { commandLine, shortPath } from '../command-line.js';
import { DEFAULT_DATA_DIR, serverOf } from '../target.js';
import { paint } from '../terminal.js';
import { examplePath } from './examples.js';
import { printResult } from './result.js';
import { runContract } from './run.js';
import { withSession } from './session.js';

const INTRODUCTION = `Is BM25 better than keyword search over a small help centre?
The search, an evaluator and a judge each run in a process of their own. The judge is rule-based, not a model.
`;

/** Returns the exit code. */
export function demo(dataDir: string): Promise<number> {
  const contract = shortPath(examplePath('demo', 'contract.yaml'));
  const options = { dataDir, services: shortPath(examplePath('demo', 'services.yaml')) };
  console.log(INTRODUCTION);
  return withSession(options, async (session) => {
    const result = await runContract(contract, options, session);
    const exitCode = await printResult(session, result);
    const runId = result.run?.runId ?? '';

    const { client } = await session.connect();
    const { verified, verificationJson } = await client(AuditService).verifyRun({ runId });
    const { events, records, fault } = JSON.parse(verificationJson);
    if (!verified)
      throw new EvalmeshError(
        'JOURNAL_INVALID',
        `the journal does not verify at ${fault.place}: ${fault.reason}`,
      );
    const checked = `${countOf(events, 'event')} and ${countOf(records, 'evidence record')} match the signed receipt`;
    console.log(`\n${paint('Journal verified', ['bold', 'green'])}: ${checked}.\n\nTry next:`);

    const here = dataDir === DEFAULT_DATA_DIR && !serverOf({}) ? [] : ['--data-dir', dataDir];
    const suggestions = {
      'See the questions that got worse, and those that got better': ['samples', runId, ...here],
      'Check the journal yourself': ['audit', 'verify', runId, ...here],
      'Decide again from the recorded scores, with no service running': [
        'run',
        contract,
        '--from',
        runId,
        ...here,
      ],
      'Start a project of your own': ['init', 'my-eval'],
    };
    for (const [purpose, words] of Object.entries(suggestions))
      console.log(`  ${paint(`# ${purpose}`, 'dim')}\n  ${paint(commandLine(...words))}`);
    return exitCode;
  });
}
