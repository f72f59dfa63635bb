import type { Block, CallOptions } from '../calls/call.js';
import type { Course } from './report.js';
import { startReused } from './reused-trials.js';
import { runTrial } from './run-trial.js';
import { schedule } from './schedule.js';
import { SequentialMonitor } from './sequential.js';
import type { RunState } from './state.js';
import { Window } from './window.js';

const REUSE_WINDOW = 512;

export async function runTrials(run: RunState): Promise<Course> {
  const { reuse } = run.options;
  const { execution, evaluation } = run.sealed.plan.policy;
  // Room for calls being announced, in flight, being recorded and being scored.
  const size = 6 * execution.maxConcurrency + evaluation.maxConcurrency;
  const window = new Window(run, reuse ? Math.max(size, REUSE_WINDOW) : size);
  let course: () => Course;
  try {
    course = await (reuse ? startReused(run, window, reuse) : startScheduled(run, window));
  } catch (error) {
    run.stop.abort({ status: 'suspended' });
    throw error;
  } finally {
    await window.close();
  }
  run.budget.repeatRefusals();
  return course();
}

async function startScheduled(run: RunState, window: Window): Promise<() => Course> {
  const { sealed, ledger, stop, options } = run;
  const { decision } = sealed.plan;
  const sequential =
    decision?.decisionKind === 'analysis' && decision.stopping === 'sequential' && !options.executeOnly
      ? decision
      : undefined;
  const units = sealed.design.unitOrder(sequential !== undefined);
  const monitor = sequential && new SequentialMonitor(run, units, sequential);
  const start = (coordinate: number, how: CallOptions) =>
    window.start(async () => {
      await runTrial(run, coordinate, how);
      monitor?.advance();
    });

  // What an earlier owner left to score or to retry comes first, even if the verdict is certain by now.
  const begun = new Map<number, CallOptions>();
  for (const [coordinate, calls] of run.inherited) {
    if (ledger.isExecuted(coordinate)) begun.set(coordinate, {});
    else if (calls.get('execute')?.recorded)
      begun.set(coordinate, { block: { size: 1, admitted: run.budget.admitBlock(1) } });
  }
  monitor?.advance();
  for (const [coordinate, how] of begun) await start(coordinate, how);

  for (const group of schedule(sealed, units, monitor !== undefined)) {
    if (monitor) await monitor.waitForRoom(group.position);
    if (stop.halt) break;
    const blocks = new Map<number, Block>();
    for (const members of group.blocks) {
      const due = members.filter((coordinate) => !ledger.isExecuted(coordinate) && !begun.has(coordinate));
      const block = { size: due.length };
      for (const coordinate of due) blocks.set(coordinate, block);
    }
    for (const coordinate of group.order) {
      const block = blocks.get(coordinate);
      const full = block && start(coordinate, { block });
      if (full) await full;
    }
  }
  return () => ({
    sequential: monitor && { countedUnits: monitor.stoppedAt ?? units.length, totalUnits: units.length },
  });
}
