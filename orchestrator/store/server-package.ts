// Unpacks the distribution's nats-server package. It needs no root and changes nothing on the
// system: apt gets a private source list and state, and accepts only the distribution's own signature.
import { execFile } from 'node:child_process';
import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Source } from './server-release.js';

const TIMEOUT_MS = 300_000;

/** The packages of this system's own distribution, newest first, if it is a Debian or an Ubuntu. */
export async function packageSources(env: NodeJS.ProcessEnv): Promise<Source[]> {
  const mirror = await findMirror(await readFile('/etc/os-release', 'utf8').catch(() => ''), env);
  if (!mirror) return [];
  const { uri, keyring, component, suites } = mirror;
  return suites.map((suite) => ({
    name: `the system's package mirror, suite ${suite}`,
    unpack: (cwd) => unpack(`deb [signed-by=${keyring}] ${uri} ${suite} ${component}\n`, { cwd, env }),
  }));
}

/** Third parties name their suites after the release too, so the name of a suite tells nothing. */
export async function findMirror(osRelease: string, env: NodeJS.ProcessEnv) {
  const field = (name: string) => osRelease.match(new RegExp(`^${name}="?([\\w-]+)`, 'm'))?.[1];
  const ubuntu = field('UBUNTU_CODENAME');
  const codename = ubuntu ?? field('DEBIAN_CODENAME') ?? field('VERSION_CODENAME');
  if (!codename) return undefined;
  // The server is one Go program, so a later release's package usually runs.
  const { origin, component, suites } = ubuntu
    ? { origin: 'Ubuntu', component: 'universe', suites: ['devel', ubuntu] }
    : { origin: 'Debian', component: 'main', suites: ['testing', 'stable'] };

  const list = async (...filters: string[]) => {
    const args = ['indextargets', '--format', '$(REPO_URI)', ...filters];
    return (await run('apt-get', args, { env }).catch(() => '')).split('\n').filter(Boolean);
  };
  // Before the first `apt-get update` no origin is known. Then only Ubuntu has a universe, and Debian is known by its path.
  const uri =
    (await list(`Origin: ${origin}`, `Codename: ${codename}`))[0] ??
    (await list('--no-release-info', `Release: ${codename}`, `Component: ${component}`)).find(
      (candidate) => ubuntu || /^[^/]+\/\/[^/]+\/debian\/$/.test(candidate),
    );
  const keyring = `/usr/share/keyrings/${origin.toLowerCase()}-archive-keyring.gpg`;
  return uri ? { uri, keyring, component, suites } : undefined;
}

async function unpack(source: string, options: { cwd: string; env: NodeJS.ProcessEnv }): Promise<string> {
  const { cwd } = options;
  await mkdir(join(cwd, 'lists/partial'), { recursive: true });
  await mkdir(join(cwd, 'none'));
  await writeFile(join(cwd, 'sources.list'), source);
  // The system's hooks would act on the system's own state.
  await writeFile(
    join(cwd, 'apt.conf'),
    `Dir::Etc::SourceList "${cwd}/sources.list"; Dir::Etc::SourceParts "${cwd}/none";
    Dir::Etc::Preferences "${cwd}/none/preferences"; Dir::Etc::PreferencesParts "${cwd}/none";
    Dir::State::Lists "${cwd}/lists"; Dir::State::Status "/dev/null"; Dir::Cache "${cwd}";
    Dir::Cache::PkgCache "pkgcache.bin"; Acquire::Languages "none"; APT::Update::Error-Mode "any";
    #clear APT::Update::Pre-Invoke;
    #clear APT::Update::Post-Invoke;
    #clear APT::Update::Post-Invoke-Success;
    #clear Acquire::IndexTargets::deb::DEP-11;\n`,
  );
  await run('apt-get', ['-qq', '-c', 'apt.conf', 'update'], options);
  await run('apt-get', ['-qq', '-c', 'apt.conf', 'download', 'nats-server'], options);
  const archive = (await readdir(cwd)).find((name) => name.endsWith('.deb'));
  await run('dpkg-deb', ['-x', String(archive), 'files'], options);
  const files = await readdir(join(cwd, 'files'), { recursive: true });
  return join(cwd, 'files', String(files.find((path) => path.endsWith('bin/nats-server'))));
}

async function run(command: string, args: string[], options: { cwd?: string; env: NodeJS.ProcessEnv }) {
  return (await promisify(execFile)(command, args, { ...options, timeout: TIMEOUT_MS })).stdout;
}
