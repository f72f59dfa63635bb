// The samples' inputs. They hold only what a prompt or a request uses, since other variables are often answers.
import { isDeepStrictEqual } from 'node:util';
import type { Json, JsonObject } from '../../../../schemas/json.js';
import type { Row } from './tests.js';

const VARIABLE = /\{\{\s*([a-z_]\w*)\s*\}\}/gi;

export class Inputs {
  readonly values: JsonObject[];
  readonly #columns = new Map<string, Json[]>();

  constructor(readonly rows: Row[]) {
    this.values = rows.map(() => ({}));
  }

  /**
   * A template of ours that gives `wanted`, row by row. It is `source` with its variables renamed where that is
   * exact, so that it can still be edited. Otherwise it names a new column, which holds the finished values.
   */
  template(source: string, wanted: Json[], column: string): string {
    const names = Array.from(source.matchAll(VARIABLE), ([, name = '']) => name);
    const isExact = ({ vars }: Row, at: number) =>
      names.every((name) => typeof vars[name] === 'string' || typeof vars[name] === 'number') &&
      source.replace(VARIABLE, (_, name) => String(vars[name])) === wanted[at];
    // Any other braces could be read as a placeholder, or refused as a slip.
    if (
      names.length === 0 ||
      /\{\{|\}\}|\{[\w.]+\}/.test(source.replace(VARIABLE, ' ')) ||
      !this.rows.every(isExact)
    )
      return `{{input.${this.#column(column, wanted)}}}`;
    for (const name of names)
      this.#set(
        name,
        this.rows.map(({ vars }) => String(vars[name])),
      );
    return source.replace(VARIABLE, '{{input.$1}}');
  }

  #column(wish: string, values: Json[]): string {
    for (const [name, held] of this.#columns) if (isDeepStrictEqual(held, values)) return name;
    // No variable has a hyphen in its name.
    const name = `${wish}-${this.#columns.size + 1}`;
    this.#columns.set(name, values);
    this.#set(name, values);
    return name;
  }

  #set(name: string, values: Json[]): void {
    for (const [at, input] of this.values.entries()) input[name] = values[at] ?? null;
  }
}
