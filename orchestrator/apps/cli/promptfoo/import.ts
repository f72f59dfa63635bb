// `evalmesh init --from-promptfoo`.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { formatPath, InputError } from '../../../../schemas/errors.js';
import { commandLine } from '../command-line.js';
import { refuseTaken, schemaLine } from '../run/init.js';
import { paint, printableLines } from '../terminal.js';
import { filesOf } from './project.js';
import { translate } from './translate.js';

interface Options {
  fromPromptfoo: string;
  dropUntranslatable?: boolean;
}

export function importPromptfoo(
  directory: string,
  { fromPromptfoo: file, dropUntranslatable: drops }: Options,
): void {
  const translation = translate(file, directory);
  const { losses, samples, variants, variables } = translation;
  const stop = (message: string) =>
    new InputError([...losses, { path: [], reasonCode: 'untranslatable', message }]);
  if (samples.length === 0 || variants.list.length === 0)
    throw stop(
      `Nothing was written, since no ${samples.length === 0 ? 'test' : 'provider with a prompt'} can be translated.`,
    );
  if (losses.length > 0 && !drops)
    throw stop(
      'Nothing was written. Change these, or add --drop-untranslatable to leave out what each names in brackets.',
    );

  const files = filesOf(translation);
  refuseTaken(directory, Object.keys(files));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(
      join(directory, name),
      name === 'contract.yaml' ? schemaLine(directory) + content : content,
    );
  }

  if (losses.length > 0) console.log(printableLines(`Dropped:\n${new InputError(losses).message}\n`));
  const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? '' : 's'}`;
  console.log(
    paint(
      `Wrote ${counted(samples.length, 'sample')} and ${counted(variants.list.length, 'variant')} to ${directory}.`,
    ),
  );
  for (const [name, { place }] of variables.withheld)
    console.log(
      paint(
        `Set ${name} to the value at ${place.file}:${place.line} (${formatPath(place.path)}), which was not copied.`,
      ),
    );
  const run = commandLine(
    'run',
    join(directory, 'contract.yaml'),
    '--services',
    join(directory, 'services.yaml'),
  );
  console.log(`Run it with:\n\n  ${paint(run, 'bold')}\n`);
}
