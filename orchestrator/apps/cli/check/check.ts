import type { Address } from '../../../../registry/address.js';
import { InputError, refuse } from '../../../../schemas/errors.js';
import { canonicalJson, type Json, parseJson } from '../../../../schemas/json.js';
import { paint, printJson } from '../terminal.js';
import { type CheckOptions, checkAddress, type ServiceReport } from './suite/check.js';

interface Flags extends Omit<CheckOptions, 'input' | 'config'>, Omit<Address, 'url'> {
  input?: string;
  config?: string;
  json?: boolean;
}

const EXIT_CODES = { failed: 1, inconclusive: 3, passed: 0 };
const COLOURS = { passed: 'green', failed: 'red', untested: 'yellow', inconclusive: 'yellow' } as const;

export async function check(url: string, flags: Flags): Promise<number> {
  const { tokenRef, caRef, certRef, keyRef } = flags;
  const services = await checkAddress(
    { url, tokenRef, caRef, certRef, keyRef },
    { ...flags, input: parseFlag('--input', flags.input), config: parseFlag('--config', flags.config) },
  );
  const has = (wanted: ServiceReport['status']) => services.some(({ status }) => status === wanted);
  const status = has('failed') ? 'failed' : has('inconclusive') ? 'inconclusive' : 'passed';
  if (flags.json) printJson({ status, services });
  else console.log(services.map(formatReport).join('\n\n'));
  return EXIT_CODES[status];
}

function parseFlag(name: '--input' | '--config', text: string | undefined): Json | undefined {
  if (text === undefined) return undefined;
  try {
    const value = parseJson(text);
    canonicalJson(value);
    return value;
  } catch (error) {
    if (error instanceof InputError) refuse([name], error.message);
    // What opens like JSON was meant as JSON.
    if (name === '--input' && !/^\s*[[{"]/.test(text)) return text;
    refuse([name], `is not JSON (${(error as Error).message}); write it as '{"key": "value"}'`);
  }
}

function formatReport({ kind, service, protocol, status, callCount, findings }: ServiceReport): string {
  const width = Math.max(...findings.map(({ check }) => check.length));
  const lines = findings.flatMap(({ check, status, detail, fix }) => [
    `  ${paint(status.padEnd(8), COLOURS[status])}  ${check.padEnd(width)}  ${paint(detail)}`,
    ...(fix ? [`${' '.repeat(width + 14)}${paint(fix, 'bold')}`] : []),
  ]);
  const counts = (['passed', 'failed', 'untested'] as const).map(
    (wanted) => `${findings.filter(({ status }) => status === wanted).length} ${wanted}`,
  );
  const summary = `${paint(status.toUpperCase(), COLOURS[status])}: ${counts.join(', ')}, in ${callCount} call${callCount === 1 ? '' : 's'}`;
  return [paint(`${service} (${kind}, over ${protocol})`, 'bold'), ...lines, summary].join('\n');
}
