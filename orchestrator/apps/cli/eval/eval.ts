import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { refuse } from '../../../../schemas/errors.js';
import type { Json } from '../../../../schemas/json.js';
import { countOf } from '../../../views/numbers.js';
import { commandLine } from '../command-line.js';
import { plan } from '../run/plan.js';
import { type RunOptions, run } from '../run/run.js';
import { DEFAULT_DATA_DIR, serverOf } from '../target.js';
import { note } from '../terminal.js';
import { type ChoiceFlags, choose, describeChoice } from './choice.js';
import { buildDocuments, type Inputs } from './documents.js';
import { surveySamples } from './survey.js';

export interface EvalOptions extends RunOptions, Inputs, ChoiceFlags {
  save?: string;
  dryRun?: boolean;
}

/** Returns the exit code. */
export async function evaluate(options: EvalOptions): Promise<number> {
  const { save } = options;
  if (save !== undefined && !/^[^/\\]+$/.test(save))
    refuse(['--save'], "takes a name, such as my-eval, since the contract's paths start at this directory");
  const survey = await surveySamples(options.samples);
  if (survey.withCriteria + survey.withExpected === 0)
    refuse(
      ['--samples'],
      'has nothing to score by; give the samples assertions, a rubric or an expected answer',
    );
  const choice = await choose(options, survey.isJudged);
  const { contract, services, metricId } = await buildDocuments(options, survey, choice);

  const unscored = survey.samples - (survey.withCriteria || survey.withExpected);
  const scoring =
    survey.withCriteria > 0 ? "the samples' criteria" : 'an exact match with the expected answer';
  note([...describeChoice(choice), `Decided by: ${metricId}, from ${scoring}`].join('\n'));
  if (unscored > 0) note(`Not scored, for lack of that: ${countOf(unscored, 'sample')} of ${survey.samples}`);
  if (survey.limitsTools && choice.executor.value.service === 'command')
    note(
      'Some samples have mocks or a list of tools. The script is given them, and is trusted to honour them.',
    );

  const name = save?.replace(/\.ya?ml$/, '') ?? '.evalmesh-eval';
  const [file, servicesFile] = [`${name}.yaml`, `${name}.services.yaml`];
  if (save !== undefined) {
    saveAll({ [file]: contract.value, [servicesFile]: services.value });
    note(`Saved. To run it again:\n  ${commandLine('run', file, '--services', servicesFile)}`);
  }
  return runOrPlan(file, {
    ...options,
    // A server starts no services, so the run is local whatever EVALMESH_SERVER says.
    dataDir: serverOf(options) ? DEFAULT_DATA_DIR : options.dataDir,
    contractDocument: contract,
    services: servicesFile,
    servicesDocument: services,
    resumeCommand: (runId) =>
      commandLine(...process.argv.slice(2), ...(options.runId ? [] : ['--run-id', runId])),
  });
}

export function runOrPlan(file: string, options: RunOptions & { dryRun?: boolean }): Promise<number> {
  return options.dryRun ? plan(file, options).then(() => 0) : run(file, options);
}

/** The same command may be given again, but a file that says something else may be the user's work. */
function saveAll(documents: Record<string, Json>): void {
  const texts = Object.entries(documents).map(([file, value]) => ({ file, text: stringify(value) }));
  const taken = texts.find(({ file, text }) => existsSync(file) && readFileSync(file, 'utf8') !== text);
  if (taken)
    refuse(['--save'], `${taken.file} exists, and says something else; remove it, or choose another name`);
  for (const { file, text } of texts) writeFileSync(file, text);
}
