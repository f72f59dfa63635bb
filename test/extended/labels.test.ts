import { expect, it } from 'vitest';
import { project, shell, transcriptOf } from '../support/manual.js';

it('labels.md overturns the judge, as shown', async () => {
  const steps = transcriptOf('docs/labels.md');
  const script = steps.map(({ command }) => `${command} || echo "exit $?"`).join('\n');
  const { stdout, stderr } = await shell(project(), script);
  for (const { shown } of steps) expect(stdout, stderr).toContain(shown);
  expect(stdout.match(/^exit \d+/gm)).toEqual(['exit 3', 'exit 1']);
});

it('a spreadsheet for labellers has a conversation in words, and no image', async () => {
  const image = `data:image/png;base64,${'AAAA'.repeat(500)}`;
  const reply = [{ role: 'assistant', content: 'A cat.' }];
  const contract = {
    contractId: 'photos',
    dataset: { samples: [{ sampleId: 'a', input: 'What is it?', expected: image, recorded: { reply } }] },
    variants: [{ variantId: 'logged', recorded: { output: 'reply' } }],
    evaluators: [{ evaluatorKind: 'exact-match' }],
    labels: { metricId: 'correct', count: 2 },
  };
  const script = `echo '${JSON.stringify(contract)}' > c.json
    evalmesh run c.json --run-id drawn >&2; evalmesh labels export drawn --output l.csv && cat l.csv`;
  const { stdout, stderr } = await shell(project(), script);
  expect(stdout, stderr).toMatch(/assistant: A cat\..*an image or a file, not shown/is);
  expect(stdout).not.toContain('AAAA');
});
