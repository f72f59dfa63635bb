import type { Run } from '../../../proto/gen/evalmesh/v1/run_service_pb.js';
import { formatCount, formatDuration } from '../../views/numbers.js';
import { note, printable } from './terminal.js';

const BAR_WIDTH = 24;
const NOTICEABLE_WAIT_MS = 2000;
const CLEAR_LINE = '\r\x1b[K';

/** One line that is redrawn on a terminal. Elsewhere it only says when the run is waiting. */
export function createProgressBar() {
  const { stderr } = process;
  const isLive = stderr.isTTY && process.env.TERM !== 'dumb';
  let first: { at: number; completed: number } | undefined;
  let lastWait: string | undefined;
  let waitTimer: NodeJS.Timeout | undefined;
  const erase = () => void (isLive && stderr.write(CLEAR_LINE));

  function clear(): void {
    clearTimeout(waitTimer);
    erase();
  }

  function tellWait(waitingFor: string): void {
    erase();
    note(`Waiting for ${waitingFor}.`);
  }

  function update({ progress, status, waitingFor }: Run): void {
    if (waitingFor !== lastWait) {
      clearTimeout(waitTimer);
      if (waitingFor) waitTimer = setTimeout(tellWait, NOTICEABLE_WAIT_MS, waitingFor);
    }
    lastWait = waitingFor;
    if (!isLive) return;
    const { total = 0, completed = 0, failed = 0 } = progress ?? {};
    if (completed > 0) first ??= { at: performance.now(), completed };
    const filled = Math.min(BAR_WIDTH, Math.floor((BAR_WIDTH * completed) / (total || 1)));
    const msEach =
      first && completed > first.completed && (performance.now() - first.at) / (completed - first.completed);
    const parts = [
      '█'.repeat(filled) + '░'.repeat(BAR_WIDTH - filled),
      total ? `${formatCount(completed)}/${formatCount(total)}` : printable(status),
      failed > 0 && `${formatCount(failed)} failed`,
      waitingFor && 'waiting',
      !waitingFor &&
        msEach &&
        completed < total &&
        `about ${formatDuration(Math.max(1000, msEach * (total - completed)))} left`,
    ];
    stderr.write(
      CLEAR_LINE +
        parts
          .filter(Boolean)
          .join('  ')
          .slice(0, (stderr.columns || 80) - 1),
    );
  }

  return { update, clear };
}
