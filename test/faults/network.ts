// Hosts in network namespaces of the test's own, on one bridge. Their only route leads to each other and to
// the test, and every fault is made inside them.
import { randomBytes, randomInt } from 'node:crypto';
import { networkInterfaces } from 'node:os';
import { execa, execaSync } from 'execa';
import { onTestFinished } from 'vitest';
import type { Host } from '../support/cluster.js';

/** Nobody has this address, so what is sent to it vanishes without an error. */
const NOBODY = '02:00:00:00:00:01';

export interface NetworkHost extends Host {
  namespace: string;
}

const batch = (lines: string[], namespace?: string) =>
  execa('ip', [...(namespace ? ['-n', namespace] : []), '-batch', '-'], { input: `${lines.join('\n')}\n` });

/** Undefined where namespaces cannot be made: that takes Linux, iproute2 and root. */
export async function createHosts(count: number): Promise<NetworkHost[] | undefined> {
  const hub = `em${randomBytes(3).toString('hex')}`;
  if ((await execa('ip', ['netns', 'add', hub], { reject: false })).failed) return undefined;
  const addressOf = chooseSubnet();
  const hosts = Array.from({ length: count }, (_, at) => {
    const namespace = `${hub}-${at}`;
    return { namespace, address: addressOf(at + 2), prefix: ['ip', 'netns', 'exec', namespace] };
  });
  onTestFinished(() => {
    const lines = [hub, ...hosts.map(({ namespace }) => namespace)].map((name) => `netns del ${name}`);
    execaSync('ip', ['-force', '-batch', '-'], {
      input: [`link del ${hub}`, ...lines, ''].join('\n'),
      reject: false,
    });
  });

  await batch([
    `link add ${hub} type veth peer name test netns ${hub}`,
    `address add ${addressOf(1)}/28 dev ${hub}`,
    `link set ${hub} up`,
    ...hosts.flatMap(({ namespace }, at) => [
      `netns add ${namespace}`,
      `link add eth0 netns ${namespace} type veth peer name port${at} netns ${hub}`,
    ]),
  ]);
  const ports = ['test', ...hosts.map((_, at) => `port${at}`)];
  await batch(['link add hub up type bridge', ...ports.map((port) => `link set ${port} master hub up`)], hub);
  for (const { namespace, address } of hosts)
    await batch([`address add ${address}/28 dev eth0`, 'link set eth0 up', 'link set lo up'], namespace);
  return hosts;
}

/** Sixteen addresses of a range that is set aside for examples, and that this machine is not on. */
function chooseSubnet(): (host: number) => string {
  const taken = Object.values(networkInterfaces()).flat();
  for (let tries = 0; tries < 100; tries++) {
    const [range, base] = [['198.51.100', '203.0.113'][randomInt(2)], randomInt(16) * 16];
    const isInUse = ({ address, cidr }) =>
      address.startsWith(`${range}.`) && (!cidr.endsWith('/28') || address === `${range}.${base + 1}`);
    if (!taken.some(isInUse)) return (host) => `${range}.${base + host}`;
  }
  throw new Error('this machine uses 198.51.100.0/24 and 203.0.113.0/24, which the fault suite needs');
}

/** Drops all that `host` sends to `others`, and unless it is one way, all that they send to it. */
export async function partition(
  host: NetworkHost,
  others: NetworkHost[],
  during: () => Promise<unknown>,
  isOneWay = false,
) {
  const cuts = others.flatMap((other) =>
    isOneWay
      ? [[host, other]]
      : [
          [host, other],
          [other, host],
        ],
  );
  const change = (line: (address: string) => string) =>
    Promise.all(cuts.map(([from, to]) => batch([line(to.address)], from.namespace)));
  await change((address) => `neighbour replace ${address} lladdr ${NOBODY} dev eth0 nud permanent`);
  await during();
  await change((address) => `neighbour del ${address} dev eth0`);
}

/**
 * As a NAT that forgets them: the connections from `host` to `others` lose every packet, while new ones work.
 * Returns how many there were, and the function that frees their ports again.
 */
export async function silence(host: NetworkHost, others: NetworkHost[]) {
  const rules: [NetworkHost, string][] = [];
  for (const other of others) {
    for (const [own, theirs] of await sockets(host, other)) {
      rules.push([host, `to ${other.address} ipproto tcp sport ${own} dport ${theirs} blackhole`]);
      rules.push([other, `to ${host.address} ipproto tcp sport ${theirs} dport ${own} blackhole`]);
    }
  }
  const change = (verb: string) =>
    Promise.all(rules.map(([{ namespace }, rule]) => batch([`rule ${verb} ${rule}`], namespace)));
  await change('add');
  return { count: rules.length / 2, release: () => change('del') };
}

/** Resets the connections between `host` and `other`, or all of its own. Returns how many there were. */
export async function reset(host: NetworkHost, other?: NetworkHost): Promise<number> {
  return (await sockets(host, other, '--kill')).length;
}

/** The local and the remote port of each. */
async function sockets({ namespace }: NetworkHost, other?: NetworkHost, ...flags: string[]) {
  const filter = ['state', 'established', ...(other ? ['dst', other.address] : [])];
  const { stdout } = await execa('ss', ['--net', namespace, '-Htn', ...flags, ...filter]);
  return [...stdout.matchAll(/:(\d+)\s+\S+:(\d+)/g)].map(([, own, theirs]) => [own, theirs]);
}
