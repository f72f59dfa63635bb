// The one place where a service starts a child process.
import { isUtf8 } from 'node:buffer';
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Writable } from 'node:stream';
import { onExit } from 'signal-exit';
import { ProcessTree } from './process-tree.js';

export const DEFAULT_MAX_OUTPUT_BYTES = 10 * 1024 * 1024;
const GRACE_MS = 500;

export interface ProcessOptions {
  /** A path, or a name to look up on the `PATH` of `environment`. No shell is involved. */
  executablePath: string;
  arguments?: readonly string[];
  /** The child's whole environment. Nothing is inherited. */
  environment: Readonly<Record<string, string | undefined>>;
  workingDirectory?: string;
  /** Written to stdin, which is then closed unless there is an `onLine`. */
  input?: string;
  /** For a dialogue: gets each line of stdout as it arrives, and ends stdin when it is done. */
  onLine?(line: string, stdin: Writable): void;
  timeoutMs?: number;
  /** For stdout and stderr separately. Default 10 MiB. */
  maxOutputBytes?: number;
  signal?: AbortSignal;
  /** The child is a launcher, and writes its program's milliseconds to descriptor 3. */
  reportsDuration?: boolean;
}

/** `completed` is exit code 0. Where several apply, the first to happen is reported. */
export type ProcessOutcome =
  'completed' | 'nonzero-exit' | 'spawn-failed' | 'aborted' | 'timed-out' | 'output-limit' | 'not-utf8';

export interface ProcessResult {
  outcome: ProcessOutcome;
  /** The outcome in words, with none of the child's output. */
  message: string;
  stdout: string;
  stderr: string;
  /** From its start to its exit. Absent if it never started. */
  durationMs?: number;
}

type Ending = Pick<ProcessResult, 'outcome' | 'message'>;

const ABORTED: Ending = { outcome: 'aborted', message: 'the call was cancelled' };
const NOT_UTF8: Ending = { outcome: 'not-utf8', message: 'its stdout is not UTF-8; have it print that' };

/** Settles once the child and whatever it started have been stopped. Rejects only if `onLine` throws. */
export async function runProcess(options: ProcessOptions): Promise<ProcessResult> {
  if (options.signal?.aborted) return { ...ABORTED, stdout: '', stderr: '' };
  let child: ChildProcessWithoutNullStreams;
  try {
    // `detached` gives it a process group, which its descendants inherit.
    child = spawn(options.executablePath, options.arguments ?? [], {
      env: options.environment,
      cwd: options.workingDirectory,
      detached: true,
      stdio: options.reportsDuration ? ['pipe', 'pipe', 'pipe', 'pipe'] : 'pipe',
    }) as ChildProcessWithoutNullStreams;
    if (child.pid === undefined) await new Promise((_, reject) => child.once('error', reject));
  } catch (error) {
    return { outcome: 'spawn-failed', message: explainSpawnError(error, options), stdout: '', stderr: '' };
  }
  return supervise(child, options);
}

function supervise(child: ChildProcessWithoutNullStreams, options: ProcessOptions): Promise<ProcessResult> {
  const { input = '', onLine, timeoutMs, maxOutputBytes = DEFAULT_MAX_OUTPUT_BYTES, signal } = options;
  const startMs = performance.now();
  let elapsedMs: number | undefined;
  let reported = '';
  child.stdio[3]?.on('data', (chunk) => (reported += chunk));
  const tree = new ProcessTree(Number(child.pid));
  const forgetAtExit = onExit(() => tree.signal('SIGKILL'));
  const timers: NodeJS.Timeout[] = [];
  const after = (delayMs: number, action: () => void) => timers.push(setTimeout(action, delayMs));
  let ending: Ending | undefined;

  const terminate = () => {
    tree.signal('SIGTERM');
    after(GRACE_MS, () => {
      tree.signal('SIGKILL');
      child.stdout.destroy();
      child.stderr.destroy();
    });
  };
  const stop = (why: Ending) => {
    if (ending) return;
    ending = why;
    terminate();
  };
  const abort = () => stop(ABORTED);
  const collect = (name: 'stdout' | 'stderr') => {
    const chunks: Buffer[] = [];
    let size = 0;
    child[name].on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= maxOutputBytes) return void chunks.push(chunk);
      stop({ outcome: 'output-limit', message: `${name} went over maxOutputBytes (${maxOutputBytes})` });
      child[name].destroy();
    });
    return () => Buffer.concat(chunks);
  };

  return new Promise((resolve, reject) => {
    const stdout = collect('stdout');
    const stderr = collect('stderr');
    let thrown: { error: unknown } | undefined;
    signal?.addEventListener('abort', abort);
    if (timeoutMs)
      after(timeoutMs, () => stop({ outcome: 'timed-out', message: `it ran past timeoutMs (${timeoutMs})` }));

    // A child may answer without reading its input.
    child.stdin.on('error', () => {});
    if (onLine) {
      child.stdin.write(input);
      createInterface({ input: child.stdout }).on('line', (line) => {
        try {
          if (!ending) onLine(line, child.stdin);
        } catch (error) {
          thrown = { error };
          abort();
        }
      });
    } else child.stdin.end(input);

    child.once('exit', () => (elapsedMs = performance.now() - startMs));
    // Something that it left behind may hold the pipes open.
    child.once('exit', () => after(GRACE_MS, terminate));
    child.once('close', (exitCode, exitSignal) => {
      for (const timer of timers) clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
      tree.signal('SIGKILL');
      forgetAtExit();
      const output = stdout();
      if (exitCode === 0 && !isUtf8(output)) ending ??= NOT_UTF8;
      ending ??= {
        outcome: exitCode === 0 ? 'completed' : 'nonzero-exit',
        message: exitSignal ? `it was killed by ${exitSignal}` : `it exited with code ${exitCode}`,
      };
      const durationMs = Number(reported) || elapsedMs;
      if (thrown) reject(thrown.error);
      else resolve({ ...ending, stdout: output.toString(), stderr: stderr().toString(), durationMs });
    });
  });
}

function explainSpawnError(error: unknown, { executablePath }: ProcessOptions): string {
  const { code = 'unknown error' } = error as NodeJS.ErrnoException;
  const causes: Record<string, string> = {
    ENOENT: 'it, the interpreter on its "#!" line or the working directory does not exist',
    EACCES: 'it is not executable; run chmod +x on it',
    ENOEXEC: 'it is not a program; give a script a "#!" line',
    E2BIG: 'its arguments and environment are too large',
  };
  return `${executablePath} could not start: ${causes[code] ?? code}`;
}
