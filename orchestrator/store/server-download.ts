// Unpacks the distribution's nats-server package into a cache. It needs no root and changes nothing on the
// system: apt gets a private source list and state, and still checks signatures against the system's keys.
import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';

const TIMEOUT_MS = 300_000;

export interface AptMirror {
  uri: string;
  component: string;
  /** Newest first. The server is one Go program, so a later release's package usually runs. */
  suites: string[];
}

/** The mirror that this system's own release comes from, if it is a Debian or an Ubuntu. */
export async function findAptMirror(env: NodeJS.ProcessEnv): Promise<AptMirror | undefined> {
  const release = await readFile('/etc/os-release', 'utf8').catch(() => '');
  const field = (name: string) => release.match(new RegExp(`^${name}="?([\\w-]+)`, 'm'))?.[1];
  const ubuntu = field('UBUNTU_CODENAME');
  const codename = ubuntu ?? field('DEBIAN_CODENAME') ?? field('VERSION_CODENAME');
  if (!codename) return undefined;
  const list = ['indextargets', '--no-release-info', '--format', '$(REPO_URI)', `Release: ${codename}`];
  const uris = (await run('apt-get', list, { env }).catch(() => '')).split('\n').filter(Boolean);
  // Third parties name their suites after the release too.
  const uri =
    uris.find(
      (candidate) => /\/(debian|ubuntu(-ports)?)\/$/.test(candidate) && !/\/linux\//.test(candidate),
    ) ?? uris[0];
  if (!uri) return undefined;
  return ubuntu
    ? { uri, component: 'universe', suites: ['devel', ubuntu] }
    : { uri, component: 'main', suites: ['testing', 'stable'] };
}

/** Keeps the first suite's server for which `destinationOf` gives a path, and returns that path. */
export async function fetchFromApt(
  { uri, component, suites }: AptMirror,
  cache: string,
  env: NodeJS.ProcessEnv,
  destinationOf: (file: string) => Promise<string | undefined>,
): Promise<string> {
  const failures: string[] = [];
  for (const suite of suites) {
    const cwd = await mkdtemp(join(cache, 'download-'));
    try {
      const file = await unpack(`deb ${uri} ${suite} ${component}\n`, { cwd, env });
      const destination = await destinationOf(file);
      if (!destination) throw new Error('its server is too old or does not run here');
      // Atomic, so that two installs at once both succeed and nobody runs half a file.
      await rename(file, destination);
      return destination;
    } catch (error) {
      failures.push(`${suite}: ${(error as Error).message.trim().split('\n').at(-1)}`);
    } finally {
      await rm(cwd, { recursive: true, force: true });
    }
  }
  throw new Error(failures.join('; '));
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
