// Does the work of a person, so that the example runs by itself. These labels are computed: nobody read the outputs.
import { readFileSync, writeFileSync } from 'node:fs';

const [file] = process.argv.slice(2);
const items = readFileSync(file, 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));
const labelled = items.map((item) => ({ ...item, label: item.output.endsWith(` ${item.expected}`) }));
writeFileSync(file, labelled.map((item) => `${JSON.stringify(item)}\n`).join(''));
