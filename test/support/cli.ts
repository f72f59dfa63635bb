import { createRequire } from 'node:module';
import { execa } from 'execa';
import { onTestFinished } from 'vitest';

export const CLI = createRequire(import.meta.url).resolve('#entry/evalmesh');

/** Runs the built command in a directory. It leads a process group, as a job in a terminal does. */
export function evalmesh(cwd: string, ...words: string[]) {
  const env = { EVALMESH_SERVER: undefined };
  const child = execa(process.execPath, [CLI, ...words], { cwd, env, reject: false, detached: true });
  onTestFinished(async () => {
    child.kill();
    await child;
  });
  return child;
}

async function listProcesses() {
  const { stdout } = await execa('ps', ['-A', '-o', 'pid=,ppid=,stat=,comm=']);
  const rows = stdout.split('\n').map((line) => line.trim().split(/\s+/));
  return rows
    .filter(([, , state]) => !state.startsWith('Z'))
    .map(([pid, parent, , name]) => ({ pid: Number(pid), parent: Number(parent), name }));
}

export async function descendantsOf(pid: number) {
  const all = await listProcesses();
  const below = (ancestor) =>
    all.filter(({ parent }) => parent === ancestor).flatMap((child) => [child, ...below(child.pid)]);
  return below(pid);
}

export async function survivorsAmong(processes: { pid: number }[]) {
  return (await listProcesses()).filter(({ pid }) => processes.some((known) => known.pid === pid));
}
