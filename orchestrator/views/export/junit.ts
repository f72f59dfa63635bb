// One suite for the verdict, and one for each variant with a case for each sample.

import { must } from '../../core/plan/checks.js';
import { SAMPLES_PER_TURN } from '../../core/ports.js';
import { chooseMetric, choosePair } from '../../platform/results/metrics.js';
import type { Result } from '../../platform/results/result.js';
import { contrast, Scores } from '../../platform/results/scores.js';
import { systemRuntime } from '../../platform/runtime/runtime.js';
import { explainCode } from '../causes.js';
import { formatOf, uncorrectedNote } from '../numbers.js';
import { explainOutcome } from '../outcome.js';
import { explainSources } from '../reuse.js';
import { excerpts, type Gold } from './writer.js';

interface Fault {
  element: 'failure' | 'error' | 'skipped';
  message: string;
  type?: string;
}

interface Case {
  name: string;
  seconds?: number;
  fault?: Fault;
}

type Tally = Record<'tests' | 'failures' | 'errors' | 'skipped', number>;

const TALLIES = { failure: 'failures', error: 'errors', skipped: 'skipped' } as const;
const CASES_AT_ONCE = 256;

export function writeJunit(result: Result, gold?: Gold): AsyncGenerator<string> {
  const variants = result.report.variants.flatMap(({ coverage }, variant) =>
    coverage.planned > 0 ? [variant] : [],
  );
  return writeSuites(result, variants, gold);
}

/** For a CI that fails a build on any failed case: samples fail in a run whose verdict passes. */
export function writeJunitVerdict(result: Result): AsyncGenerator<string> {
  return writeSuites(result, []);
}

async function* writeSuites(result: Result, variants: number[], gold?: Gold): AsyncGenerator<string> {
  const { plan, report, table } = result;
  const outcome = explainOutcome(plan, report);
  // A run that only executed has done its job, but a gate must not take that for the decision passing.
  const isUndecided = outcome.kind === 'passed' && plan.decision && !report.decision;
  const { kind, label, sentences } = isUndecided
    ? { ...outcome, kind: 'undecided', label: 'NO VERDICT' }
    : outcome;
  const summary = `${label}: ${[...sentences, ...explainSources(plan, report)].join(' ')}`;
  const verdict: Case = {
    name: 'verdict',
    fault:
      kind === 'passed'
        ? undefined
        : { element: kind === 'blocked' ? 'failure' : 'error', type: label, message: summary },
  };
  const caseOf = createCases(result);
  const order = table.sampleOrder();
  const samplesOf = (variant: number) => order.filter((sample) => table.design.runs(sample, variant));

  // The counts come before the cases.
  const newTally = (): Tally => ({ tests: 0, failures: 0, errors: 0, skipped: 0 });
  const [total, own, tallies] = [
    newTally(),
    newTally(),
    new Map(variants.map((variant) => [variant, newTally()])),
  ];
  const count = (tally: Tally, { fault }: Case) => {
    for (const each of [tally, total]) {
      each.tests++;
      if (fault) each[TALLIES[fault.element]]++;
    }
  };
  count(own, verdict);
  for (const [variant, tally] of tallies) {
    for (const [at, sample] of samplesOf(variant).entries()) {
      if (at % SAMPLES_PER_TURN === 0) await systemRuntime.pause();
      count(tally, caseOf(sample, variant));
    }
  }

  const { skipped: _, ...totals } = total;
  const time = (Date.parse(report.finishedAt) - Date.parse(report.startedAt)) / 1000;
  yield `<?xml version="1.0" encoding="UTF-8"?>\n<testsuites${attributes({ name: `${plan.contractId} ${report.runId}`, ...totals, time })}>\n`;
  yield `<testsuite${attributes({ name: plan.contractId, ...own })}>\n${formatCase(plan.contractId, verdict, summary)}</testsuite>\n`;
  for (const [variant, tally] of tallies) {
    const name = `${plan.contractId}.${must(plan.variants[variant]).variantId}`;
    let text = `<testsuite${attributes({ name, ...tally })}>\n`;
    for (const [at, sample] of samplesOf(variant).entries()) {
      const testCase = caseOf(sample, variant);
      const parts =
        gold && testCase.fault && testCase.fault.element !== 'skipped'
          ? excerpts(await gold(sample), [variant])
          : [];
      text += formatCase(name, testCase, parts.map((part) => `${part.label}:\n${part.text}`).join('\n\n'));
      if (at % CASES_AT_ONCE > 0) continue;
      yield text;
      text = '';
    }
    yield `${text}</testsuite>\n`;
  }
  yield '</testsuites>\n';
}

/** A low score is a failure, and a call that gave no score is an error. */
function createCases(result: Result): (sample: number, variant: number) => Case {
  const { plan, table } = result;
  const metric = chooseMetric(result);
  const { control } = choosePair(result);
  const scores = new Scores(result, metric);
  const { score: format } = formatOf(plan, metric?.metricId);

  function faultOf(sample: number, variant: number, callCode: string | undefined): Fault | undefined {
    const own = scores.of(sample, variant);
    if (own.status !== 'not-counted' && (callCode || own.hasFailed)) {
      const type = callCode ?? own.code ?? own.status;
      const what = callCode ? 'the call failed' : `${metric?.metricId} was not scored in full`;
      return { element: 'error', type, message: `${what}: ${explainCode(type) ?? type}` };
    }
    if (own.status !== 'scored' || !metric) return { element: 'skipped', message: own.status };
    const { metricId, valueType, direction } = metric;
    const [value, name] = [must(own.value), metricId + uncorrectedNote(plan, metricId)];
    if (valueType === 'boolean') {
      if (value === (direction === 'higher-is-better' ? 1 : 0)) return undefined;
      const reading = Number.isInteger(value)
        ? `is ${value === 1}`
        : `is true in ${format(value)} of the trials`;
      return { element: 'failure', type: metricId, message: `${name} ${reading}` };
    }
    const base = control === undefined ? undefined : scores.of(sample, control);
    if (contrast(metric, base, own)?.change !== 'regressed') return undefined;
    const against = `${format(must(base?.value))} for ${plan.variants[control ?? 0]?.variantId}`;
    return {
      element: 'failure',
      type: metricId,
      message: `${name} is ${format(value)}, against ${against}`,
    };
  }

  return (sample, variant) => {
    let [ms, callCode]: [number, string | undefined] = [0, undefined];
    for (let trial = 0; trial < plan.experiment.trials; trial++) {
      const coordinate = table.design.coordinate(sample, trial, variant);
      const { status, code } = table.calls.state(coordinate);
      if (status === 'sourceUnavailable') callCode ??= code;
      ms += table.calls.value(coordinate);
    }
    return {
      name: must(table.sampleIds[sample]),
      seconds: Number.isNaN(ms) ? undefined : Math.round(ms) / 1000,
      fault: faultOf(sample, variant, callCode),
    };
  };
}

function formatCase(classname: string, { name, seconds: time, fault }: Case, output: string): string {
  const body =
    (fault ? `<${fault.element}${attributes({ message: fault.message, type: fault.type })}/>` : '') +
    (output && `<system-out>${escapeXml(output, /[&<>\r]/g)}</system-out>`);
  return `<testcase${attributes({ classname, name, time })}${body ? `>${body}</testcase>` : '/>'}\n`;
}

function attributes(values: Record<string, string | number | undefined>): string {
  let text = '';
  for (const [name, value] of Object.entries(values))
    if (value !== undefined) text += ` ${name}="${escapeXml(String(value), /[&<>"\t\r\n]/g)}"`;
  return text;
}

/** XML 1.0 cannot hold most control characters even as references, so they are spelled out. */
function escapeXml(text: string, special: RegExp): string {
  return text
    .replace(
      /[^\t\n\r -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu,
      (other) => `\\u${other.charCodeAt(0).toString(16).padStart(4, '0')}`,
    )
    .replace(special, (character) => `&#${character.charCodeAt(0)};`);
}
