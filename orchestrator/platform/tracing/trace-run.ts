// With settings.ts, this is all of the folder that is loaded while no collector is named.
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import type { Sealed } from '../../core/plan/seal.js';
import type { RunOutcome } from '../../core/run/run.js';
import type { Tracer } from '../../core/run/tracer.js';
import { readSettings, type Settings } from './settings.js';

export interface TracedRun {
  sealed: Sealed;
  runId: string;
  tenant?: string;
  /** Of the span that the run belongs under. */
  traceparent?: string;
  /** Default: a line on stderr. */
  onProblem?(message: string): void;
}

export interface RunTracer extends Tracer {
  /** Without an outcome, the run threw. */
  end(outcome?: RunOutcome): void;
}

export type StartTracer = (
  run: Required<Pick<TracedRun, 'onProblem'>> & TracedRun,
  settings: Settings,
) => RunTracer;

/** Runs `body` with a tracer, if the environment names a collector. No trouble with tracing reaches the run. */
export async function traceRun(
  run: TracedRun,
  body: (tracer?: Tracer) => Promise<RunOutcome>,
): Promise<RunOutcome> {
  const { onProblem = (message: string) => console.error(`OpenTelemetry: ${message}`) } = run;
  let tracer: RunTracer | undefined;
  try {
    const settings = readSettings(process.env);
    if (settings) tracer = (await load())({ ...run, onProblem }, settings);
  } catch (error) {
    onProblem(`this run is not traced: ${(error as Error).message}`);
  }
  let outcome: RunOutcome | undefined;
  try {
    outcome = await body(tracer);
    return outcome;
  } finally {
    tracer?.end(outcome);
  }
}

/** It is a bundle of its own, so the libraries need no package of OpenTelemetry's. */
async function load(): Promise<StartTracer> {
  const path = createRequire(import.meta.url).resolve('#entry/tracer');
  return (await import(pathToFileURL(path).href)).startTracer;
}
