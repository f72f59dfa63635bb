import { readdirSync, readFileSync } from 'node:fs';

/** A process that leads its own group, with its descendants. */
export class ProcessTree {
  /** Remembered, because a descendant can no longer be found once its parent has gone. */
  private readonly descendants = new Set<number>();

  constructor(private readonly leader: number) {}

  signal(name: NodeJS.Signals): void {
    for (const pid of childrenOf(this.leader)) this.descendants.add(pid);
    for (const pid of this.descendants) for (const child of childrenOf(pid)) this.descendants.add(child);
    // A negative id names a group. Signalling groups alone reaches each process once.
    for (const pid of [this.leader, ...this.descendants]) {
      try {
        process.kill(-pid, name);
      } catch {
        // It has gone, or leads no group.
      }
    }
  }
}

/** Agents start their tools in groups of their own, which only Linux lets us find cheaply. */
function childrenOf(pid: number): number[] {
  try {
    return readdirSync(`/proc/${pid}/task`)
      .flatMap((thread) => readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8').match(/\d+/g) ?? [])
      .map(Number);
  } catch {
    return [];
  }
}
