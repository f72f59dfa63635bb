import { expect, it } from 'vitest';
import { project, shell, transcriptOf } from '../support/manual.js';

it('labels.md overturns the judge, as shown', async () => {
  const steps = transcriptOf('docs/labels.md');
  const script = steps.map(({ command }) => `${command} || echo "exit $?"`).join('\n');
  const { stdout, stderr } = await shell(project(), script);
  for (const { shown } of steps) expect(stdout, stderr).toContain(shown);
  expect(stdout.match(/^exit \d+/gm)).toEqual(['exit 3', 'exit 1']);
});
