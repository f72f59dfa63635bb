import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import which from 'which';
import { writeFiles } from '../../test/support/files.js';
import { provideNatsServer } from './server-binary.js';
import { fetchServer } from './server-download.js';
import { findMirror } from './server-package.js';
import { releaseSources } from './server-release.js';

/** Like NATS's download site, it answers with a redirect. */
async function startMirror(archive) {
  const asked = [];
  const server = createServer(({ url }, response) => {
    if (url === '/asset') return void response.end(archive);
    asked.push(url);
    response.writeHead(302, { location: '/asset' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return {
    asked,
    env: { PATH: process.env.PATH, EVALMESH_NATS_MIRROR: `http://127.0.0.1:${server.address().port}/` },
  };
}

describe("NATS's own release", () => {
  it.each([
    ['darwin', 'arm64', 'darwin-arm64'],
    ['linux', 'x64', 'linux-amd64'],
  ])('is fetched on %s %s when no package serves', async (platform, arch, system) => {
    const name = `nats-server-v9.0.0-${system}`;
    const cwd = writeFiles({ [`${name}/nats-server`]: '#!/bin/sh\necho started' });
    chmodSync(join(cwd, name, 'nats-server'), 0o755);
    const archive = execFileSync('tar', ['-cz', name], { cwd });
    const { env, asked } = await startMirror(archive);
    const release = { version: '9.0.0', checksums: { [system]: hash('sha256', archive) } };
    const noPackage = { name: 'apt', unpack: () => Promise.reject(new Error('no such package')) };
    const cache = writeFiles();
    const sources = [noPackage, ...releaseSources(env, { platform, arch }, release)];
    const server = await fetchServer(sources, cache, async () => join(cache, 'server'));
    expect(execFileSync(server, { encoding: 'utf8' })).toBe('started\n');
    expect([asked, readdirSync(cache)]).toEqual([[`/v9.0.0/${name}.tar.gz`], ['server']]);
  });

  it('is refused without the pinned checksum, and the error says how to install one', async () => {
    const { env, asked } = await startMirror('something else');
    const home = writeFiles();
    await expect(provideNatsServer({ env: { ...env, PATH: home, XDG_CACHE_HOME: home } })).rejects.toThrow(
      /does not have the pinned checksum.*Install it with:\n {2}\w+ install .*nats-server/,
    );
    expect([asked.length, readdirSync(join(home, 'evalmesh'))]).toEqual([1, []]);
  });
});

describe.skipIf(!which.sync('apt-get', { nothrow: true }))("on Ubuntu with others' apt sources", () => {
  const OS_RELEASE = 'ID=ubuntu\nVERSION_CODENAME=noble\nUBUNTU_CODENAME=noble\n';
  const REPOSITORIES = {
    'ppa/git-core/ubuntu': ['LP-PPA-git-core', 'main'],
    'microsoft/ubuntu/24.04/prod': ['microsoft-ubuntu-noble-prod noble', 'main'],
    archive: ['Ubuntu', 'universe'],
  };

  it("the mirror is Ubuntu's own, before and after the first update", async () => {
    const files = { 'lists/partial/.keep': '', 'none/.keep': '' };
    for (const [path, [origin, component]] of Object.entries(REPOSITORIES)) {
      const index = `${component}/binary-amd64/Packages`;
      files[`${path}/dists/noble/${index}`] = '';
      files[`${path}/dists/noble/Release`] =
        `Origin: ${origin}\nCodename: noble\nSuite: noble\nComponents: ${component}\nDate: Thu, 25 Apr 2024 15:10:33 UTC\nSHA256:\n ${hash('sha256', '')} 0 ${index}\n`;
    }
    const root = writeFiles(files);
    // GitHub's runners name Ubuntu's archive through a list of mirrors.
    const own = `mirror+file:${writeFiles({ 'mirrors.txt': `file:${root}/archive/\n` })}/mirrors.txt`;
    const lines = Object.entries(REPOSITORIES).map(
      ([path, [origin, component]]) =>
        `deb [trusted=yes arch=amd64] ${origin === 'Ubuntu' ? own : `file:${root}/${path}`} noble ${component}\n`,
    );
    const etc = writeFiles({ 'sources.list': lines.join('') });
    const settings = writeFiles({
      'apt.conf': `Dir::Etc "${etc}"; Dir::Etc::Parts "${root}/none"; Dir::State::Lists "${root}/lists";
        Dir::State::Status "/dev/null"; Dir::Cache "${root}"; APT::Sandbox::User "root";`,
    });
    const env = { PATH: process.env.PATH, APT_CONFIG: join(settings, 'apt.conf') };
    const mirror = { uri: `${own}/`, keyring: '/usr/share/keyrings/ubuntu-archive-keyring.gpg' };
    expect(await findMirror(OS_RELEASE, env)).toMatchObject(mirror);
    execFileSync('apt-get', ['-qq', 'update'], { env, stdio: 'pipe' });
    expect(await findMirror(OS_RELEASE, env)).toMatchObject(mirror);
    expect(await findMirror('ID=alpine\nVERSION_ID=3.22.0\n', env)).toBeUndefined();
  });
});
