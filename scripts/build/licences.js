import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

/** The bundles carry other people's code, whose licences must travel with it. */
export function writeLicences(builds) {
  const paths = builds.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const roots = new Set(paths.flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const notices = [...roots].sort().map((root) => {
    const { name, version, license } = JSON.parse(readFileSync(`${root}/package.json`));
    const file = readdirSync(root).find((each) => /^licen[cs]e/i.test(each));
    return `# ${name} ${version} (${license ?? 'see below'})\n\n${file ? readFileSync(`${root}/${file}`) : ''}`;
  });
  writeFileSync('dist/LICENSES.txt', notices.join('\n'));
}
