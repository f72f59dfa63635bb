import { styleText } from 'node:util';

export type Style = Parameters<typeof styleText>[0];

const UNSAFE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** Spells out the characters that could move the cursor, recolour, reorder or forge a line. */
export function printable(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function printableLines(text: string): string {
  return text
    .split(/\r?\n/)
    .map((line) => line.split('\t').map(printable).join('\t'))
    .join('\n');
}

/** Users' text for stdout: made printable, and styled where the terminal has colours. */
export function paint(text: string, style?: Style): string {
  const hasColours = process.stdout.isTTY && process.stdout.hasColors();
  return style && hasColours ? styleText(style, printable(text)) : printable(text);
}

export function printJson(value: unknown): void {
  console.log(printableLines(JSON.stringify(value, null, 2)));
}

/** Whatever is not the result goes to stderr. */
export function note(text: string): void {
  console.error(printableLines(text));
}
