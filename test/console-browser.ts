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

/** The browser that is named, or on the PATH, or else Debian's own, fetched once. Returns how to launch it. */
export async function provideBrowser() {
  const program = await provide('chromium', ['chromium-common'], NAMES, 'EVALMESH_BROWSER');
  return () => chromium.launch({ ...program, args: FLAGS });
}

/** Firefox, found in the same way. Returns its path and the environment that it needs. */
export function provideFirefox() {
  return provide('firefox-esr', [], ['firefox', 'firefox-esr'], 'EVALMESH_FIREFOX');
}

async function provide(name: string, morePackages: string[], commands: string[], variable: string) {
  const found =
    process.env[variable] || commands.map((command) => which.sync(command, { nothrow: true })).find(Boolean);
  if (found) return { executablePath: found };

  const unpacked = join(CACHE, name);
  if (!existsSync(unpacked))
    await unpackFromApt(name, morePackages).catch((cause) => {
      throw new Error(`no ${name} was found, and apt has none: install it, or set ${variable} to its path`, {
        cause,
      });
    });
  const libraries = readdirSync(unpacked, { recursive: true }).filter((path) => /\.so(\.|$)/.test(path));
  const folders = new Set(libraries.map((path) => join(unpacked, path, '..')));
  const env = { ...process.env, LD_LIBRARY_PATH: [...folders].join(':') };
  return { executablePath: join(unpacked, programOf(name)), env };
}

const programOf = (name: string) => `usr/lib/${name}/${name}`;

/** With the libraries that this system lacks. It needs no root, and changes nothing on the system. */
async function unpackFromApt(name: string, morePackages: string[]) {
  const unpacked = join(CACHE, name);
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
    process.stderr.write(`Fetching ${name} from this system's package mirror into ${unpacked} (once)\n`);
    await run`apt-get -qq -c apt.conf install --download-only --no-install-recommends ${name} ${morePackages}`;
    for (const file of readdirSync(join(cwd, 'archives')))
      if (file.endsWith('.deb')) await run`dpkg-deb -x archives/${file} files`;
    accessSync(join(cwd, 'files', programOf(name)));
    renameSync(join(cwd, 'files'), unpacked);
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}
