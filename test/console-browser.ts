import {
  accessSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { chromium } from 'playwright-core';
import which from 'which';

const NAMES = [
  'chromium',
  'chromium-browser',
  'google-chrome',
  '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
];
/** So that the browser contacts nothing but the server under test. */
const FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'evalmesh');
const UNPACKED = join(CACHE, 'chromium');
const PROGRAM = 'usr/lib/chromium/chromium';

/** The browser that is named, or on the PATH, or else Debian's own, fetched once. Returns how to launch it. */
export async function provideBrowser() {
  const found =
    process.env.EVALMESH_BROWSER || NAMES.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  if (found) return () => chromium.launch({ executablePath: found, args: FLAGS });

  if (!existsSync(UNPACKED))
    await unpackFromApt().catch((cause) => {
      throw new Error(
        'no Chromium was found, and apt has none: install it, or set EVALMESH_BROWSER to its path',
        { cause },
      );
    });
  const libraries = readdirSync(UNPACKED, { recursive: true }).filter((path) => /\.so(\.|$)/.test(path));
  const folders = new Set(libraries.map((path) => join(UNPACKED, path, '..')));
  const env = { ...process.env, LD_LIBRARY_PATH: [...folders].join(':') };
  return () => chromium.launch({ executablePath: join(UNPACKED, PROGRAM), args: FLAGS, env });
}

/** With the libraries that this system lacks. It needs no root, and changes nothing on the system. */
async function unpackFromApt() {
  mkdirSync(CACHE, { recursive: true });
  const cwd = mkdtempSync(join(CACHE, 'download-'));
  const run = execa({ cwd, timeout: 300_000 });
  try {
    for (const folder of ['lists', 'archives']) mkdirSync(join(cwd, folder, 'partial'), { recursive: true });
    writeFileSync(
      join(cwd, 'apt.conf'),
      `Dir::State::Lists "${cwd}/lists"; Dir::Cache "${cwd}"; Debug::NoLocking "true";
      #clear APT::Update::Pre-Invoke;
      #clear APT::Update::Post-Invoke;
      #clear APT::Update::Post-Invoke-Success;\n`,
    );
    await run`apt-get -qq -c apt.conf update`;
    process.stderr.write(`Fetching Chromium from this system's package mirror into ${UNPACKED} (once)\n`);
    await run`apt-get -qq -c apt.conf install --download-only --no-install-recommends chromium chromium-common`;
    for (const name of readdirSync(join(cwd, 'archives')))
      if (name.endsWith('.deb')) await run`dpkg-deb -x archives/${name} files`;
    accessSync(join(cwd, 'files', PROGRAM));
    renameSync(join(cwd, 'files'), UNPACKED);
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}
