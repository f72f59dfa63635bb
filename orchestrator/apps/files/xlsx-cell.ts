// The text of a spreadsheet's cell, which is what the sheet shows.
import type { Workbook } from '@borgar/xlsx-convert';
import { format, getFormatDateInfo, isDateFormat } from 'numfmt';

export interface CellText {
  text: string;
  /** Why the text may not be what the author meant, and the fix. */
  doubt?: string;
}

type Cell = NonNullable<Workbook['sheets'][number]['cells']>[string];

const AS_TEXT = 'format the column as Text, and type the value again';
const DAYS_FROM_1900_TO_1904 = 1462;
/** The short and long dates, which each computer shows in its own way. */
const LOCAL_DATE = /^m\/d\/yy( h:mm)?$|^\[\$-(F800|x-sysdate)\]/i;

export function readCell({ v: value, f: formula, t: type, s: style }: Cell, workbook: Workbook): CellText {
  const { epoch, fullCalcOnLoad } = workbook.calculationProperties ?? {};
  // A program that writes formulas leaves no result, or a zero, for the spreadsheet to replace.
  if (formula !== undefined && (value == null || (value === 0 && fullCalcOnLoad)))
    return {
      text: '',
      doubt: 'is a formula with no saved result; open the file in a spreadsheet, and save it',
    };
  if (type === 'e') return { text: String(value), doubt: `holds the error ${value}; correct it` };
  if (typeof value === 'boolean') return { text: value ? 'TRUE' : 'FALSE' };
  if (typeof value !== 'number') return { text: (value ?? '').replace(/\r\n?/g, '\n') };
  const pattern = workbook.styles?.[style ?? 0]?.numberFormat ?? 'General';
  return isDateFormat(pattern) ? readDate(value, pattern, epoch === 1904) : readNumber(value, pattern);
}

const show = (pattern: string, value: number) =>
  format(pattern, value, { throws: false, nbsp: false }).trim();

/** A spreadsheet keeps 15 digits. Any more are the noise of its arithmetic. */
const roundOff = (value: number) => Number(value.toPrecision(15));

function readNumber(stored: number, pattern: string): CellText {
  const value = roundOff(stored);
  const isPlain = /^(general|@)$/i.test(pattern);
  const text = isPlain ? String(value) : show(pattern, value);
  if (Math.abs(value) >= 1e15)
    return {
      text,
      doubt: `is a number of over 15 digits, of which a spreadsheet loses the rest; ${AS_TEXT}`,
    };
  if (isPlain || showsAllOf(text, value)) return { text };
  return {
    text,
    doubt: 'shows a rounded number, and holds another; show all its digits, or round it with ROUND',
  };
}

function showsAllOf(text: string, value: number): boolean {
  const digits = Math.abs(value)
    .toExponential()
    .replace(/\.|e.*/g, '');
  if (value < 0 && !/[-(]/.test(text)) return false;
  const [, whole = 0, top, bottom] = text.match(/(?:(\d+) +)?(\d+)\/(\d+)/) ?? [];
  if (top) return roundOff(Number(whole) + Number(top) / Number(bottom)) === Math.abs(value);
  return text.replace(/\D/g, '').includes(digits);
}

function readDate(serial: number, pattern: string, isFrom1904: boolean): CellText {
  const { year, month, day, hours } = getFormatDateInfo(pattern);
  if (!year && !month && !day) return { text: show(pattern, serial) };
  const iso = Number.isInteger(serial) && !hours ? 'yyyy-mm-dd' : 'yyyy-mm-dd hh:mm:ss';
  const text = show(
    LOCAL_DATE.test(pattern) ? iso : pattern,
    serial + (isFrom1904 ? DAYS_FROM_1900_TO_1904 : 0),
  );
  if (year && month && day && /\d/.test(text)) return { text };
  return {
    text,
    doubt: `shows a part of a date, which is what a spreadsheet makes of 1/2 or 3-4; show the whole date, or ${AS_TEXT}`,
  };
}
